// Busy OBJECTS [allocate] [domains]: holds so many Kept objects while other threads work. It answers
// "progress" once they have done more, and ends with status 7 on "exit", "return" or the end of its input.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

namespace Busy
{
    class Kept { public Kept Next; }
    class Passing { public byte[] Bytes; }

    // Its generic instances, statics and code are all freed with the domain.
    class Guest : MarshalByRefObject
    {
        static readonly Dictionary<int, List<Guest>> Table = new Dictionary<int, List<Guest>>();
        static object fromOwnAssembly;

        public void Visit()
        {
            for (int i = 0; i < 100; i++)
                Table[i] = new List<Guest> { this };
            fromOwnAssembly = new Stack<Uri>(new[] { new Uri("about:blank") });
            GC.KeepAlive(fromOwnAssembly);
        }
    }

    static class Program
    {
        static Kept kept;
        static long rounds;
        static readonly object UsingDomain = new object();

        static int Main(string[] args)
        {
            for (int i = int.Parse(args[0]); i > 0; i--)
                kept = new Kept { Next = kept };
            for (int i = 0; i < 3 && args.Contains("allocate"); i++)
                Repeat(Allocate);
            if (args.Contains("domains"))
                Repeat(LoadAndUnload);
            Console.WriteLine("ready");
            for (string line; (line = Console.ReadLine()) != null && line != "return";)
            {
                if (line == "exit")
                    Environment.Exit(7);
                for (long before = Interlocked.Read(ref rounds); Interlocked.Read(ref rounds) == before;)
                    Thread.Sleep(1);
                Console.WriteLine("rounds=" + Interlocked.Read(ref rounds));
            }
            Monitor.Enter(UsingDomain); // Mono itself can abort if it exits while a domain is being made.
            return 7;
        }

        static void Repeat(Action work)
        {
            new Thread(() =>
            {
                for (; ; Thread.Sleep(1))
                {
                    work();
                    Interlocked.Increment(ref rounds);
                }
            }) { IsBackground = true }.Start();
        }

        // Uses malloc too, so that a thread is often stopped with malloc's lock held.
        static void Allocate()
        {
            var recent = new Passing[64];
            for (int i = 0; i < 2000; i++)
            {
                recent[i % recent.Length] = new Passing { Bytes = new byte[i % 500 == 0 ? 20000 : 100] };
                Marshal.FreeHGlobal(Marshal.AllocHGlobal(2000 + i));
            }
        }

        static void LoadAndUnload()
        {
            lock (UsingDomain)
            {
                AppDomain domain = AppDomain.CreateDomain("guest");
                ((Guest)domain.CreateInstanceAndUnwrap(typeof(Guest).Assembly.FullName, typeof(Guest).FullName)).Visit();
                Thread.Sleep(5);
                AppDomain.Unload(domain);
            }
        }
    }
}
