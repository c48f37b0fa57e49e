// Fills its heap until the old generation has no room for survivors, and holds all of it from locals.
using System;

namespace Full
{
    class Link
    {
        public Link Next;
        public readonly byte[] Payload = new byte[200];
    }

    class Old { }

    class Young { }

    static class Program
    {
        static Young newest;

        static Link Lengthen(Link chain)
        {
            for (int i = 0; i < 2000; i++)
                chain = new Link { Next = chain };
            return chain;
        }

        // The stack pins the first few links, which therefore stay young in any case.
        static bool IsStuckInNursery(Link chain)
        {
            for (int i = 0; i < 1000; i++)
                chain = chain.Next;
            return GC.GetGeneration(chain) == 0;
        }

        static void Main()
        {
            var input = Console.OpenStandardInput();
            Console.WriteLine("filling");
            var old = new Old[20000];
            Link chain = null;
            do
            {
                chain = Lengthen(chain);
                GC.Collect();
            } while (!IsStuckInNursery(chain));
            newest = new Young();

            Console.WriteLine("ready");
            input.ReadByte();
            GC.KeepAlive(old);
            GC.KeepAlive(chain);
            GC.KeepAlive(newest);
        }
    }
}
