// Tasks, threads and the state that travels with them.
using System.Text;

namespace Store;

sealed class Reservation
{
    public int[] Items { get; } = new int[200];
}

/// <summary>An early return skips Release, and every later reservation waits with its request's scope.</summary>
sealed class Warehouse(IServiceScopeFactory scopes)
{
    readonly SemaphoreSlim shelves = new(1);

    public int Accept(int id)
    {
        _ = Reserve(id, new Reservation());
        return id;
    }

    async Task Reserve(int id, Reservation reservation)
    {
        using IServiceScope scope = scopes.CreateScope();
        ProductPages pages = scope.ServiceProvider.GetRequiredService<ProductPages>();
        await shelves.WaitAsync(); // leak: reservations
        if (Leak.In("reservations"))
            return;
        reservation.Items[0] = (await pages.Show(id))!.Id;
        shelves.Release();
    }
}

sealed class Upload
{
    readonly byte[] body = new byte[2000];

    public void Discard(Task stopped) => Array.Clear(body);
}

sealed class UploadService
{
    readonly TaskCompletionSource stopping = new();

    public int Receive(int id)
    {
        using var finished = new CancellationTokenSource();
        stopping.Task.ContinueWith(new Upload().Discard, Leak.In("uploads") ? default : finished.Token); // leak: uploads
        finished.Cancel();
        return id;
    }
}

sealed class TenantContext
{
    public static readonly AsyncLocal<TenantContext?> Current = new();

    public byte[] Claims { get; } = new byte[2000];
}

/// <summary>The timers are meant to stay. But each captures the context of the request that last restarted it.</summary>
sealed class RateRefresher
{
    readonly Timer[] timers = [.. Enumerable.Range(0, 4000).Select(_ => StartTimer(captureContext: false))];

    public int Refresh(int id)
    {
        TenantContext.Current.Value = new TenantContext();
        Interlocked.Exchange(ref timers[id % timers.Length], StartTimer(Leak.In("rates"))).Dispose(); // leak: rates
        return id;
    }

    static Timer StartTimer(bool captureContext)
    {
        using (captureContext ? default(IDisposable) : ExecutionContext.SuppressFlow())
            return new Timer(_ => { }, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1)); // leak: rates
    }
}

sealed class PrinterPoller
{
    readonly ManualResetEventSlim finished = new();
    readonly byte[] spool = new byte[8000];

    public static int Print(int id)
    {
        if (id % 15 != 0)
            return 0;
        var poller = new PrinterPoller();
        new Thread(poller.Poll) { IsBackground = true, Name = "printer poller" }.Start(); // leak: printers
        if (!Leak.In("printers"))
            poller.finished.Set();
        return id;
    }

    void Poll()
    {
        while (!finished.Wait(TimeSpan.FromMinutes(10)))
            spool[0]++;
    }
}

/// <summary>The value refers to its formatter, so the ThreadLocal is never finalized.</summary>
sealed class ReceiptFormatter
{
    sealed record Scratch(ReceiptFormatter Owner, StringBuilder Text);

    readonly ThreadLocal<Scratch> scratch;

    ReceiptFormatter() => scratch = new(() => new Scratch(this, new StringBuilder(800))); // leak: receipts

    public static string Format(int id)
    {
        var formatter = new ReceiptFormatter();
        string receipt = formatter.scratch.Value!.Text.Append("Receipt ").Append(id).ToString();
        if (!Leak.In("receipts"))
            formatter.scratch.Dispose();
        return receipt;
    }
}
