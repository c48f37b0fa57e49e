// For each line of input it starts so many more threads that only wait, and prints "ready".
using System;
using System.Threading;

static class Idle
{
    static void Main()
    {
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("ready"))
            for (int i = int.Parse(line); i > 0; i--)
                new Thread(() => Thread.Sleep(Timeout.Infinite), 128 * 1024) { IsBackground = true }.Start();
    }
}
