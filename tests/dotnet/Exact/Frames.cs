// Threads that wait in frames of many shapes. Each frame alone holds an object of the class of its name, and
// prints what the runtime says of itself: "frame <method> <class> <method's row> <IL offset>".
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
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
internal sealed class InPrecompiled;
internal sealed class InRecursion;
internal sealed class InTailCall;

internal static unsafe class Frames
{
    private const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    private const string List = "System.Collections.Generic.List";
    private static readonly SemaphoreSlim Parked = new(0);

    public static void Start()
    {
        foreach (ThreadStart work in new ThreadStart[] { Outer, Catch, LongLoop, Generic<string>, Sorter, Precompiled })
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
        {
            MethodBase method = frame.GetMethod()!;
            string place = $"{method.MetadataToken & 0xFFFFFF} {frame.GetILOffset()}";
            if (method.Name == "ForEach")
                Console.WriteLine($"frame {List}<System.__Canon>.ForEach {List}<Exact.InPrecompiled> {place}");
            else if (method.DeclaringType == typeof(Frames) && Type.GetType($"Exact.In{method.Name}") is { } held &&
                     held != typeof(InPrecompiled))
                Console.WriteLine($"frame Exact.Frames.{method.Name} {held} {place}");
        }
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

    // The framework's code was compiled ahead of time.
    private static void Precompiled() => new List<InPrecompiled> { new() }.ForEach(_ => Park());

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

    // Two methods that call each other without end, one with more arguments than the other has room for. The runtime
    // then passes them through a buffer of the thread's.
    public static void StartTailCalls()
    {
        const int Count = 30, Held = 6;
        Type[] parameters = Program.Many(Count, i => i == Held ? typeof(object) : typeof(long));
        var narrow = new DynamicMethod("Narrow", null, [typeof(object)], typeof(Frames).Module);
        var wide = new DynamicMethod("Wide", null, parameters, typeof(Frames).Module);
        ILGenerator code = narrow.GetILGenerator();
        for (int i = 0; i < Count; i++)
            if (i == Held)
                code.Emit(OpCodes.Ldarg_0);
            else
                code.Emit(OpCodes.Ldc_I8, 0L);
        TailCall(code, wide);
        code = wide.GetILGenerator();
        code.Emit(OpCodes.Ldarg_S, (byte)Held);
        TailCall(code, narrow);
        var enter = new DynamicMethod("Enter", null, [], typeof(Frames).Module);
        code = enter.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Frames).GetMethod(nameof(MakeOnOtherThread))!);
        TailCall(code, narrow);
        Program.Start(enter.CreateDelegate<ThreadStart>());
        Parked.Wait();
    }

    public static object MakeOnOtherThread()
    {
        var box = new StrongBox<object?>();
        Program.Start(() => box.Value = new InTailCall()).Join();
        Parked.Release();
        return Interlocked.Exchange(ref box.Value, null)!;
    }

    private static void TailCall(ILGenerator code, MethodInfo callee)
    {
        code.Emit(OpCodes.Tailcall);
        code.Emit(OpCodes.Call, callee);
        code.Emit(OpCodes.Ret);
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
