// Leaves five objects to be finalized, before any collection has run. It prints "ready" and waits for its
// input to end.
using System;
using System.Threading;

namespace Uncollected
{
    class Finalizable { ~Finalizable() { } }

    static class Program
    {
        static void Main()
        {
            var thread = new Thread(() =>
            {
                for (int i = 0; i < 5; i++)
                    GC.KeepAlive(new Finalizable());
            });
            thread.Start();
            thread.Join();
            Console.WriteLine("ready collections=" + GC.CollectionCount(0));
            Console.In.ReadToEnd();
        }
    }
}
