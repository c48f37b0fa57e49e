// Threads that wait in frames of many shapes. Each frame alone holds an object of the class of its name, and
// prints what the runtime says of itself: "frame <class> <method's row> <IL offset>".
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Exact;

internal sealed class InOuter;
internal sealed class InInner;
internal sealed class InBuffered;
internal sealed class InLarge;
internal sealed class InCatch;
internal sealed class InLongLoop;
internal sealed class InGeneric;
internal sealed class InSorter;
internal sealed class InComparer;
internal sealed class InRecursion;

internal static unsafe class Frames
{
    private const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    private static readonly SemaphoreSlim Parked = new(0);

    public static void Start()
    {
        foreach (ThreadStart work in new ThreadStart[] { Outer, Catch, LongLoop, Generic<string>, Sorter })
        {
            Thread thread = Program.Start(work);
            Parked.Wait();
            SpinWait.SpinUntil(() => thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin));
        }
    }

    [MethodImpl(Kept)]
    private static void Park()
    {
        foreach (StackFrame frame in new StackTrace(1).GetFrames())
            if (frame.GetMethod() is { } method && method.DeclaringType == typeof(Frames) && method.Name != nameof(qsort))
                Console.WriteLine($"frame In{method.Name} {method.MetadataToken & 0xFFFFFF} {frame.GetILOffset()}");
        Parked.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    // Made elsewhere, so that the JIT does not put it on the stack.
    [MethodImpl(Kept)]
    private static T Make<T>() where T : new() => new();

    [MethodImpl(Kept)]
    private static void Outer()
    {
        var held = Make<InOuter>();
        // With a loop, the JIT puts more ahead of the first code's debug information.
        for (int i = 0; i < Environment.ProcessorCount; i++)
            Inner();
        GC.KeepAlive(held);
    }

    [MethodImpl(Kept)]
    private static void Inner()
    {
        var held = Make<InInner>();
        Buffered(Environment.ProcessorCount * 300);
        GC.KeepAlive(held);
    }

    [MethodImpl(Kept)]
    private static void Buffered(int size)
    {
        var held = Make<InBuffered>();
        Span<byte> buffer = stackalloc byte[size];
        Large(buffer);
        GC.KeepAlive(held);
    }

    [InlineArray(3_000)]
    private struct Block
    {
        private long first;
    }

    [MethodImpl(Kept)]
    private static void Large(Span<byte> buffer)
    {
        var held = Make<InLarge>();
        Block block = default;
        block[buffer.Length % 3_000] = 1;
        Park();
        GC.KeepAlive(block[buffer[0]] == 0 ? held : null);
    }

    [MethodImpl(Kept)]
    private static void Catch()
    {
        var held = Make<InCatch>();
        try
        {
            _ = int.Parse("none");
        }
        catch (FormatException)
        {
            Park();
        }
        GC.KeepAlive(held);
    }

    // It goes on in optimized code that takes over the first frame.
    [MethodImpl(Kept)]
    private static void LongLoop()
    {
        var held = Make<InLongLoop>();
        for (int i = 0; i < 1_000_000; i++)
            if (i == 900_000)
                Park();
        GC.KeepAlive(held);
    }

    [MethodImpl(Kept)]
    private static void Generic<T>()
    {
        var held = Make<InGeneric>();
        Park();
        GC.KeepAlive(held);
    }

    [DllImport("libc")]
    private static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [MethodImpl(Kept)]
    private static void Sorter()
    {
        var held = Make<InSorter>();
        long pair = 0;
        qsort((int*)&pair, 2, sizeof(int), &Comparer);
        GC.KeepAlive(held);
    }

    [UnmanagedCallersOnly]
    private static int Comparer(int* left, int* right)
    {
        var held = Make<InComparer>();
        Park();
        GC.KeepAlive(held);
        return 0;
    }

    // A kilobyte of stack for each level.
    [MethodImpl(Kept)]
    public static void Descend(int levels, Action atBottom)
    {
        var held = Make<InRecursion>();
        Span<byte> filler = stackalloc byte[1_024];
        if (levels > 1)
            Descend(levels - 1, atBottom);
        else
            atBottom();
        GC.KeepAlive(filler[levels % filler.Length] == 0 ? held : null);
    }
}
