// Pause N keeps N objects alive in linked lists, a quarter of them strings. It answers each line of
// its input with the longest pause since the line before; on "collect" it first forces a full collection.
using System;
using System.Diagnostics;
using System.Threading;

class Node
{
    public Node Next;
    public string Label;
}

static class Pause
{
    static readonly object Gate = new object();
    static readonly Stopwatch Clock = Stopwatch.StartNew();
    static long lastBeat, longestGap;
    static Node[] lists = new Node[1000];

    static void Main(string[] arguments)
    {
        int nodes = int.Parse(arguments[0]) / 4 * 3;
        for (int i = 0; i < nodes; i++)
            lists[i % lists.Length] = new Node { Next = lists[i % lists.Length], Label = i % 3 == 0 ? "node " + i : null };
        GC.Collect();
        new Thread(() => { for (; ; Thread.Sleep(1)) Beat(); }) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            if (line == "collect")
                GC.Collect();
            lock (Gate)
            {
                Beat();
                Console.WriteLine("pause_ms=" + longestGap);
                longestGap = 0;
            }
        }
    }

    static void Beat()
    {
        lock (Gate)
        {
            long now = Clock.ElapsedMilliseconds;
            longestGap = Math.Max(longestGap, now - lastBeat);
            lastBeat = now;
        }
    }
}
