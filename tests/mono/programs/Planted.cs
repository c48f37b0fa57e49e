// A heap whose every Planted object is known. It prints "ready" and waits for its input to end.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

#pragma warning disable 649 // Fields that only take up room.

namespace Planted
{
    class Old { public Old Next; public long A, B, C, D, E, F; } // 72 bytes, in a slot of 80.
    class Young { }
    class Large { }
    class HandleOnly { }
    class WeaklyHeld { }
    class Garbage { }
    class OnStack { }
    class PerThread { }
    class Key { }
    class Value { }
    class OrphanedValue { }
    class InStaticStruct { }
    class InStruct { }
    class InStructArray { }
    class Inherited { }
    class Cell { }
    class Finalizable { ~Finalizable() { } }
    class Box<T> { public T Content; public class Nested { } }
    class Base { public Inherited FromBase = new Inherited(); }
    class Derived : Base { public Pair<InStruct> Inline; }
    class Blocker
    {
        public static readonly ManualResetEventSlim Blocking = new ManualResetEventSlim(), Released = new ManualResetEventSlim();
        ~Blocker() { Blocking.Set(); Released.Wait(); } // Keeps later objects in the finalizer queue.
    }
    struct Pair<T> { public long Padding; public T Item; }
    struct PinnedBytes { public byte Byte; }

    static class Roots
    {
        public const int Constant = 1;
        public static Old OldList;
        public static Pair<InStaticStruct> StaticPair;
        public static List<Young> YoungList = new List<Young>();
        public static Large[] LargeArray;
        public static Derived Holder;
        public static Pair<InStructArray>[] Pairs;
        public static Key[] Keys;
        public static ConditionalWeakTable<Key, object> Table = new ConditionalWeakTable<Key, object>();
        public static Box<Cell[][]> Jagged;
        public static Cell[,] Grid;
        public static Box<int>.Nested Nested;
        [ThreadStatic] public static PerThread Mine;
    }

    static class Program
    {
        static void Main()
        {
            // Mono scans stacks conservatively, so what must die is made on a thread that ends.
            OnThread(PlantOld);
            OnThread(() => new Blocker());
            GC.Collect();
            GC.Collect();
            while (!Blocker.Blocking.Wait(10))
                GC.Collect();
            OnThread(PlantYoung);
            Roots.Mine = new PerThread();
            var local = new OnStack();
            Console.WriteLine("ready old=" + GC.GetGeneration(Roots.OldList) + " young=" + GC.GetGeneration(Roots.YoungList[0]));
            Console.In.ReadToEnd();
            GC.KeepAlive(local);
            Blocker.Released.Set();
        }

        static void OnThread(ThreadStart work)
        {
            var thread = new Thread(work);
            thread.Start();
            thread.Join();
        }

        static void PlantOld()
        {
            for (int i = 0; i < 5000; i++)
                Roots.OldList = new Old { Next = Roots.OldList };
            Roots.LargeArray = new Large[20000];
            for (int i = 0; i < Roots.LargeArray.Length; i++)
                Roots.LargeArray[i] = new Large();
            Roots.Keys = new Key[40];
            for (int i = 0; i < Roots.Keys.Length; i++)
                Roots.Table.Add(Roots.Keys[i] = new Key(), new Value());
            Roots.StaticPair.Item = new InStaticStruct();
            Roots.Holder = new Derived { Inline = new Pair<InStruct> { Item = new InStruct() } };
            Roots.Pairs = new Pair<InStructArray>[3];
            Roots.Pairs[2].Item = new InStructArray();
            Roots.Jagged = new Box<Cell[][]> { Content = new[] { new Cell[1], new Cell[2] } };
            Roots.Grid = new Cell[2, 3];
            Roots.Nested = new Box<int>.Nested();
        }

        static void PlantYoung()
        {
            for (int i = 0; i < 300; i++)
                Roots.YoungList.Add(new Young());
            for (int i = 0; i < 7; i++)
                GCHandle.Alloc(new PinnedBytes[13], GCHandleType.Pinned);
            for (int i = 0; i < 5; i++)
                GC.KeepAlive(new Finalizable());
            for (int i = 0; i < 11; i++)
                GCHandle.Alloc(new HandleOnly());
            for (int i = 0; i < 100; i++)
            {
                GCHandle.Alloc(new WeaklyHeld(), GCHandleType.Weak);
                Roots.Table.Add(new Key(), new OrphanedValue());
                GC.KeepAlive(new Garbage());
            }
        }
    }
}
