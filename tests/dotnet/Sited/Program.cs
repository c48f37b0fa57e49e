// Sited own       leaks in the application's own structures, for a round at each line of input.
// Sited desk      leaks inside Vendor in the same way.
// Sited callers   leaks inside Vendor all the time, beside a busier caller that does not, through collections of
//                 every kind. A line of input stops the leak.
// Sited indirect  see Indirect.cs.
// Sited sweeps    keeps a million objects, and runs one background collection after another.
using System;
using System.Collections.Generic;
using System.Threading;
using Vendor;

namespace Sited;

static class Program
{
    static volatile bool isLeaking = true;

    static void Main(string[] args)
    {
        if (args[0] == "callers")
            new Thread(CallForEver) { IsBackground = true }.Start();
        if (args[0] == "sweeps")
            Sweep();
        if (args[0] == "indirect")
            new Thread(Indirect.RunForEver) { IsBackground = true }.Start();
        do
        {
            for (int id = 0; id < 1000 && args[0] is "own" or "desk"; id++)
                Serve(args[0], id);
            Console.WriteLine("ready");
        } while (Console.ReadLine() != null && !(isLeaking = false));
    }

    static void Serve(string scenario, int id)
    {
        if (scenario == "own")
        {
            Leaks.Serve(id);
            return;
        }
        Desk.Greet(); // site: greet
        Desk.Serve(); // site: desk
    }

    static void Sweep()
    {
        var kept = new LinkedList<int>(new int[1_000_000]);
        new Thread(() =>
        {
            for (; kept.Count > 0; Thread.Sleep(30))
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        }) { IsBackground = true }.Start();
    }

    static void CallForEver()
    {
        var borrowed = new Queue<Ticket>();
        for (int id = 1; ; id++)
        {
            for (int i = 0; i < 3; i++)
                Borrow(borrowed);
            if (isLeaking && Tracker.Outstanding() < 20_000)
                Forget();
            if (id % 10 == 0)
                Thread.Sleep(5);
            if (id % 50 == 0)
                GC.Collect(id % 200 == 0 ? 2 : id / 50 % 2, GCCollectionMode.Forced, id % 400 != 0, id % 400 != 0);
        }
    }

    // These live long enough to be promoted, so that dead samples leave places for others.
    static void Borrow(Queue<Ticket> borrowed)
    {
        borrowed.Enqueue(Tracker.Issue()); // site: borrow
        if (borrowed.Count > 30)
            Tracker.Return(borrowed.Dequeue());
    }

    static void Forget()
    {
        Tracker.Outstanding();
        Tracker.Issue(); // site: forget
    }
}
