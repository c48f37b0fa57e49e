// Leaks in which the runtime itself holds the objects, so that no object dominates them.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Leaks;

sealed class StuckConnection
{
    public static readonly ManualResetEventSlim Closed = new();

    ~StuckConnection() => Closed.Wait();
}

sealed class TempFile : IDisposable
{
    readonly byte[] buffer = new byte[1000];

    ~TempFile() => Array.Clear(buffer);

    public void Dispose() => GC.SuppressFinalize(this);
}

sealed class FinalizerLeak : Scenario
{
    public FinalizerLeak()
    {
        if (Repaired)
            return;
        Abandon();
        GC.Collect();
    }

    public override void Serve(int request) => _ = new TempFile();

    public override void EndRound()
    {
        GC.Collect();
        if (Repaired)
            GC.WaitForPendingFinalizers();
    }

    // The runtime cannot exit while its finalizer thread is blocked.
    public override void Stop() => StuckConnection.Closed.Set();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Abandon() => _ = new StuckConnection();
}

sealed class Schema;

sealed class Validator(object? table)
{
    public object? Table { get; } = table;
    public byte[] Rules { get; } = new byte[1000];
}

// A value lives as long as its key, unless its table dies. These values refer to their table, so it cannot.
sealed class WeakTableLeak : Scenario
{
    static readonly Schema OrderSchema = new();

    public override void Serve(int request)
    {
        var validators = new ConditionalWeakTable<Schema, Validator>();
        validators.Add(OrderSchema, new Validator(Repaired ? null : validators));
    }

    // A dead table lets go of its values only once it has been finalized, which takes two passes.
    public override void EndRound()
    {
        for (int pass = 0; pass < 2; pass++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }
}

sealed class NativeCallback
{
    public byte[] State { get; } = new byte[1000];
}

sealed class HandleLeak : Scenario
{
    public override void Serve(int request)
    {
        GCHandle handle = GCHandle.Alloc(new NativeCallback());
        if (Repaired)
            handle.Free();
    }
}
