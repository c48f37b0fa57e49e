// Plants a known number of objects behind each kind of root, or with the argument "few" only two, prints "ready",
// and then obeys lines of input:
//   churn     two threads allocate as fast as they can
//   check     prints "chain intact" if the planted objects are as they were
//   oom, failfast, crash, overflow     end the process in that way
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Rooted;

internal sealed class InStatic(int number, InStatic? next)
{
    public readonly int Number = number;
    public readonly InStatic? Next = next;
}

internal sealed class InGenericStatic;
internal sealed class InThreadStatic;
internal sealed class InHandle;
internal sealed class InWeakTable;
internal sealed class InStructArray;
internal sealed class OnStack;
internal sealed class BehindInteriorPointer;
internal sealed class InCollectibleStatic;
internal sealed class Dead;

internal sealed class AwaitingFinalizer
{
    public static readonly ManualResetEventSlim Blocked = new();

    ~AwaitingFinalizer()
    {
        Blocked.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

internal delegate void Notice();

internal record struct Pair(long Before, InStructArray First, int Between, InStructArray Second);

internal static class Holder<T>
{
    public static object? Value;
}

internal static class Program
{
    private const int ChainLength = 10_000;

    private static int Most = int.MaxValue;
    private static InStatic? Chain;
    private static Pair[]? Pairs;
    private static object? Plugin;
    private static byte[]? Large, Pinned;
    private static Notice? Changed;
    private static readonly object Key = new();
    private static readonly ConditionalWeakTable<object, object> Table = new();
    [ThreadStatic] private static object? PerThread;

    private static void Main(string[] arguments)
    {
        if (arguments is ["few"])
            Most = 2;
        RunOnThread(() => Plant(blockFinalizer: arguments is ["finalizers" or "few"])).Join();
        using var parked = new CountdownEvent(1);
        RunOnThread(() => Park(parked));
        parked.Wait();
        GC.Collect();
        RunOnThread(() => Many<Dead>(900)).Join();
        Console.WriteLine("ready");
        while (Console.ReadLine() is { } line)
            Obey(line);
    }

    private static Thread RunOnThread(ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true };
        thread.Start();
        return thread;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static T[] Many<T>(int count) where T : new()
    {
        var items = new T[Math.Min(count, Most)];
        for (int i = 0; i < items.Length; i++)
            items[i] = new T();
        return items;
    }

    private static void Plant(bool blockFinalizer)
    {
        for (int i = 0; i < Math.Min(ChainLength, Most); i++)
            Chain = new InStatic(i, Chain);
        Holder<int>.Value = Many<InGenericStatic>(200);
        GCHandle.Alloc(Many<InHandle>(400));
        object middle = new();
        Table.Add(middle, Many<InWeakTable>(500));
        Table.Add(Key, middle);
        Table.Add(new object(), Many<Dead>(50));
        Pairs = new Pair[Math.Min(300, Most)];
        for (int i = 0; i < Pairs.Length; i++)
            Pairs[i] = new Pair(i, new(), i, new());
        Large = new byte[200_000];
        Pinned = GC.AllocateArray<byte>(3_000, pinned: true);
        Changed = Chain!.OnChanged;
        Plugin = MakeCollectible();
        if (blockFinalizer)
            FillFinalizerQueue();
    }

    private static void OnChanged(this InStatic chain) => Console.WriteLine(chain.Number);

    // Only the instance keeps its type, and so the type's static, alive.
    private static object MakeCollectible()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder builder = assembly.DefineDynamicModule("Plugin").DefineType("Plugin.Instance", TypeAttributes.Public);
        builder.DefineField("State", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        Type type = builder.CreateType();
        type.GetField("State")!.SetValue(null, Many<InCollectibleStatic>(80));
        return Activator.CreateInstance(type)!;
    }

    private static void FillFinalizerQueue()
    {
        RunOnThread(() => Many<AwaitingFinalizer>(60)).Join();
        GC.Collect();
        AwaitingFinalizer.Blocked.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static ref BehindInteriorPointer Middle() => ref Many<BehindInteriorPointer>(70)[Math.Min(35, Most - 1)];

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void FillThreadStatic() => PerThread = Many<InThreadStatic>(300);

    private static void Park(CountdownEvent parked)
    {
        FillThreadStatic();
        OnStack[] local = Many<OnStack>(700);
        ref BehindInteriorPointer middle = ref Middle();
        parked.Signal();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(local);
        GC.KeepAlive(middle);
    }

    private static void Obey(string order)
    {
        switch (order)
        {
        case "churn":
            RunOnThread(Churn);
            RunOnThread(Churn);
            Console.WriteLine("churning");
            break;
        case "check":
            int expected = ChainLength;
            for (InStatic? link = Chain; link?.Number == expected - 1; link = link.Next)
                expected--;
            Console.WriteLine(expected == 0 ? "chain intact" : "chain damaged");
            break;
        case "oom":
            for (var hoard = new List<byte[]>(); ;)
                hoard.Add(new byte[1_000_000]);
        case "failfast":
            Environment.FailFast("as ordered");
            break;
        case "crash":
            Crash();
            break;
        case "overflow":
            OnStack[] local = Many<OnStack>(11);
            Recurse(0);
            GC.KeepAlive(local);
            break;
        }
    }

    [DllImport("libc")]
    private static extern nint strlen(nint text);

    private static void Crash()
    {
        OnStack[] local = Many<OnStack>(11);
        strlen(8);
        GC.KeepAlive(local);
    }

    private static int Recurse(int depth) => depth < 0 ? 0 : Recurse(depth + 1) + Recurse(depth + 2);

    // Small and large objects, with and without references, some of which live long enough to be promoted.
    private static void Churn()
    {
        var dice = new Random(1);
        var recent = new object[20_000];
        while (true)
        {
            int choice = dice.Next(20_000);
            recent[dice.Next(recent.Length)] = choice switch
            {
                0 => new object[dice.Next(11_000, 40_000)],
                1 => new byte[dice.Next(90_000, 300_000)],
                < 5_000 => new object[] { new string('x', choice % 50), recent },
                _ => new byte[choice % 300],
            };
        }
    }
}
