using System;
using System.Collections.Generic;

namespace Vendor;

public sealed class Beat
{
    public readonly byte[] Data = new byte[3000];
}

public sealed class Clock
{
    readonly List<Action> work = new();
    readonly List<Beat> beats = new();

    public void Repeat(int times) => work.Add(() =>
    {
        for (int i = 0; i < times; i++)
            beats.Add(new Beat());
    });

    public void Turn() => work.ForEach(step => step());
}

public sealed class Parcel
{
    public readonly byte[] Data = new byte[3000];
}

public static class Post
{
    static readonly List<Parcel> Sent = new();

    public static Parcel Wrap() => new();

    public static void Send(Parcel parcel) => Sent.Add(parcel);
}

public sealed class Entry
{
    public readonly byte[] Data = new byte[3000];
}

public static class Index
{
    static readonly Dictionary<int, Entry> Entries = new();

    public static void Look(int key)
    {
        if (!Entries.ContainsKey(key))
            Entries.Add(key, new Entry());
    }
}

public sealed class Engine
{
    static readonly List<Engine> All = new();
    byte[] plan;

    public Engine() => All.Add(this);

    public int Work() => (plan ??= new byte[3000]).Length;
}
