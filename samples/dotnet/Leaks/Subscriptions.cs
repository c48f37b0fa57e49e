// Leaks in which a short-lived object signs up with a long-lived one and never signs off.
namespace Leaks;

static class Clock
{
    public static event EventHandler? Tick;

    public static void Advance() => Tick?.Invoke(null, EventArgs.Empty);
}

sealed class PriceWidget : IDisposable
{
    readonly byte[] pixels = new byte[1000];

    public PriceWidget() => Clock.Tick += Redraw;

    public void Dispose() => Clock.Tick -= Redraw;

    void Redraw(object? sender, EventArgs e) => pixels[0]++;
}

sealed class EventHandlerLeak : Scenario
{
    public override void Serve(int request)
    {
        var widget = new PriceWidget();
        if (Repaired)
            widget.Dispose();
    }

    public override void EndRound() => Clock.Advance();
}

sealed class Download
{
    readonly byte[] buffer = new byte[1000];

    public void Abort() => Array.Clear(buffer);
}

sealed class CancellationLeak : Scenario
{
    static readonly CancellationTokenSource Shutdown = new();

    public override void Serve(int request)
    {
        var download = new Download();
        CancellationTokenRegistration registration = Shutdown.Token.Register(() => download.Abort());
        if (Repaired)
            registration.Dispose();
    }
}

sealed class Heartbeat : IDisposable
{
    readonly byte[] packet = new byte[1000];
    readonly Timer timer;

    public Heartbeat() => timer = new Timer(_ => packet[0]++, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));

    public void Dispose() => timer.Dispose();
}

sealed class TimerLeak : Scenario
{
    public override void Serve(int request)
    {
        var heartbeat = new Heartbeat();
        if (Repaired)
            heartbeat.Dispose();
    }
}

sealed class Upload
{
    public byte[] Body { get; } = new byte[1000];
}

sealed class ContinuationLeak : Scenario
{
    static readonly TaskCompletionSource Stopping = new();

    public override void Serve(int request) => _ = Watch(new Upload());

    static async Task Watch(Upload upload)
    {
        using var finished = new CancellationTokenSource();
        Task wait = Repaired ? Stopping.Task.WaitAsync(finished.Token) : Stopping.Task;
        finished.Cancel();
        await wait.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Array.Clear(upload.Body);
    }
}

sealed class RequestContext
{
    public static readonly AsyncLocal<RequestContext?> Current = new();

    public byte[] Headers { get; } = new byte[1000];
}

// The timers are meant to stay, and there are always as many. But a timer captures the execution
// context, and so keeps the context of the request that last restarted it.
sealed class AsyncLocalLeak : Scenario
{
    static readonly Timer[] Refreshers = Enumerable.Range(0, 10_000).Select(_ => StartTimer()).ToArray();

    public override void Serve(int request)
    {
        RequestContext.Current.Value = new RequestContext();
        ref Timer refresher = ref Refreshers[request % Refreshers.Length];
        refresher.Dispose();
        using (Repaired ? ExecutionContext.SuppressFlow() : default(IDisposable))
            refresher = StartTimer();
        RequestContext.Current.Value = null;
    }

    static Timer StartTimer() => new(_ => { }, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));
}
