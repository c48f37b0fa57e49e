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
        Open.Add(ticket); // site: vendor
        return ticket;
    }

    public static void Return(Ticket ticket) => Open.Remove(ticket);

    public static int Outstanding() => Open.Count;
}

public static class Desk
{
    public static void Greet()
    {
    }

    public static void Serve() => Tracker.Issue();
}
