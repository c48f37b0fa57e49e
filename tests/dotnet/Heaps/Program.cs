// Heaps SHAPE MEGABYTES fills memory in one shape until the process's anonymous memory has that size.
// It prints "ready", answers each line of input with its number of full collections, and ends with its
// input. The shapes "listener", "no-gc" and "unloading" set up a state of the runtime instead, and
// the line "unload" sets up the last of them later. "dropped" has dropped one emitted assembly, "unloaded" has
// also collected it, and "rules" does both all the time. "bursts" has once held that much more for a moment,
// and "bursting" does so every second.
using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

namespace Heaps;

internal sealed class Link
{
    public Link Next;
    public object Neighbour;
    public long Number;
}

/// <summary>Listens as a library for GC metrics does.</summary>
internal sealed class GcListener : EventListener
{
    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime")
            EnableEvents(source, EventLevel.Informational, (EventKeywords)0x1);
    }
}

internal sealed class StuckFinalizer
{
    ~StuckFinalizer() => Thread.Sleep(Timeout.Infinite);
}

public static class Plugin
{
    private static readonly byte[] Table = new byte[50000];

    public static void Start() => Table[0]++;
}

internal static class Program
{
    private const int Megabyte = 1 << 20;
    private static readonly List<object> Kept = new();
    private static readonly Random Noise = new();

    private static void Main(string[] arguments)
    {
        Fill(arguments[0], long.Parse(arguments[1]) * Megabyte);
        Console.WriteLine("ready");
        while (Console.ReadLine() is { } line)
        {
            if (line == "unload")
                Unload();
            Console.WriteLine($"collections={GC.CollectionCount(2)} mode={GCSettings.LatencyMode}");
        }
    }

    private static void Fill(string shape, long size)
    {
        switch (shape)
        {
            case "objects": Repeat(size, () => Chain(Megabyte / 40)); break;
            case "buffers": Repeat(size, () => Touched(new byte[Megabyte])); break;
            case "small-buffers": Repeat(size, () => Touched(new byte[Megabyte / 16])); break;
            case "native": Repeat(size, NativeBlock); break;
            case "array": Kept.Add(ReferenceArray(size - AnonymousBytes())); break;
            case "dictionary": Kept.Add(Table(size - AnonymousBytes())); break;
            case "listener": Kept.AddRange(new object[] { new GcListener(), Chain(1000) }); break;
            case "no-gc": GC.TryStartNoGCRegion(size); break;
            case "unloading": Unload(); break;
            case "random-buffers": Repeat(size, () => Scrambled(new byte[Megabyte])); break;
            case "random-small-buffers": Repeat(size, () => Scrambled(new byte[Megabyte / 16])); break;
            case "bursts": Kept.Add(Chain(1000000)); Burst((int)size); break;
            case "bursting": Fill("bursts", size); new Thread(() => BurstForEver((int)size)) { IsBackground = true }.Start(); break;
            case "dropped": Emit(); break;
            case "unloaded": EmitAndCollect(); break;
            case "rules": EmitAndCollect(); new Thread(EmitForEver) { IsBackground = true }.Start(); break;
            default: throw new ArgumentException($"there is no shape {shape}");
        }
    }

    // Each step adds a megabyte at most, so the size is read only a few times.
    private static void Repeat(long size, Func<object> step)
    {
        for (long missing; (missing = size - AnonymousBytes()) > 0;)
        {
            for (long i = 0; i <= missing / Megabyte / 2; i++)
                Kept.Add(step());
        }
    }

    // With the finalizer stuck, plug-ins stay dead but not unloaded, and new objects take their statics' place.
    private static void Unload()
    {
        BlockFinalizer();
        for (int round = 0; round < 20; round++)
        {
            GC.Collect();
            Kept.Add(Enumerable.Range(0, 1000).Select(_ => Touched(new byte[1000])).ToArray());
            RunPlugin();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void BlockFinalizer() => _ = new StuckFinalizer();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void RunPlugin()
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location)
            .GetType(typeof(Plugin).FullName).GetMethod(nameof(Plugin.Start)).Invoke(null, null);
        context.Unload();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Emit()
    {
        TypeBuilder rule = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Rule"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Rule").DefineType("Rule", TypeAttributes.Public);
        rule.DefineField("Table", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        rule.CreateType().GetField("Table").SetValue(null, new byte[5000]);
    }

    private static void EmitAndCollect()
    {
        Emit();
        Thread.Sleep(20);
        for (int round = 0; round < 5; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    private static void EmitForEver()
    {
        for (; ; Thread.Sleep(80))
            EmitAndCollect();
    }

    private static void BurstForEver(int size)
    {
        for (; ; Burst(size))
            Thread.Sleep(1000);
    }

    private static void Burst(int size)
    {
        IntPtr block = Marshal.AllocHGlobal(size);
        for (int offset = 0; offset < size; offset += 4096)
            Marshal.WriteByte(block, offset, 1);
        Marshal.FreeHGlobal(block);
    }

    private static byte[] Scrambled(byte[] buffer)
    {
        Noise.NextBytes(buffer);
        return buffer;
    }

    private static long AnonymousBytes()
    {
        string line = File.ReadLines("/proc/self/status").First(text => text.StartsWith("RssAnon:"));
        return long.Parse(line["RssAnon:".Length..^"kB".Length]) * 1024;
    }

    private static Link Chain(int length)
    {
        Link head = null;
        for (int i = 0; i < length; i++)
            head = new Link { Next = head, Neighbour = head?.Next, Number = i };
        return head;
    }

    private static byte[] Touched(byte[] buffer)
    {
        Array.Fill(buffer, (byte)1);
        return buffer;
    }

    private static object NativeBlock()
    {
        IntPtr block = Marshal.AllocHGlobal(Megabyte);
        for (int offset = 0; offset < Megabyte; offset += 4096)
            Marshal.WriteByte(block, offset, 1);
        return block;
    }

    private static object[] ReferenceArray(long size)
    {
        var slots = new object[size / IntPtr.Size];
        Array.Fill(slots, Kept);
        return slots;
    }

    private static Dictionary<int, object> Table(long size)
    {
        int count = (int)(size / 28); // An entry and its bucket.
        var table = new Dictionary<int, object>(count);
        for (int key = 0; key < count; key++)
            table[key] = Kept;
        return table;
    }
}
