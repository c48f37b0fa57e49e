using System.Collections.Generic;

namespace Vendor;

public sealed class Ticket
{
    public readonly byte[] Data = new byte[3000];
}

public static class Tracker
{
    static readonly HashSet<Ticket> Open = new();

    public static Ticket Issue()
    {
        var ticket = new Ticket();
        Open.Add(ticket);
        return ticket;
    }

    public static void Return(Ticket ticket) => Open.Remove(ticket);

    public static int Outstanding() => Open.Count;
}

sealed class Visit
{
    public readonly byte[] Notes = new byte[3000];
}

public static class Desk
{
    static readonly List<Visit> Visits = new();

    public static void Greet()
    {
    }

    public static void Serve() => Note();

    static void Note() => Visits.Add(new Visit()); // site: vendor
}
