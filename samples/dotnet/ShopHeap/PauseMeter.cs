using System;
using System.Diagnostics;
using System.Threading;

namespace Shop;

/// <summary>A thread that wakes every millisecond, and so notices when the world was stopped.</summary>
internal sealed class PauseMeter
{
    private readonly object gate = new();
    private long lastBeat = Stopwatch.GetTimestamp();
    private long longestGap;

    public PauseMeter()
    {
        new Thread(() =>
        {
            while (true)
            {
                Beat();
                Thread.Sleep(1);
            }
        }) { IsBackground = true }.Start();
    }

    /// <summary>The longest pause since the last call.</summary>
    public long TakeMilliseconds()
    {
        lock (gate)
        {
            Beat(); // The meter's thread may not have run since the pause ended.
            long milliseconds = longestGap * 1000 / Stopwatch.Frequency;
            longestGap = 0;
            return milliseconds;
        }
    }

    private void Beat()
    {
        lock (gate)
        {
            long now = Stopwatch.GetTimestamp();
            longestGap = Math.Max(longestGap, now - lastBeat);
            lastBeat = now;
        }
    }
}
