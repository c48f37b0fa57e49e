using System.Threading.Channels;

namespace Planted;

// Each shape of waiting has a count of its own, so that a test can tell them apart.
internal static class Waits
{
    private static readonly SemaphoreSlim Gate = new(0);
    private static readonly TaskCompletionSource Shared = new();
    private static readonly Channel<int> Queue = Channel.CreateUnbounded<int>();
    private static readonly List<object> Kept = new();

    public static void Start()
    {
        Repeat(40, Checkout);
        Repeat(7, Restock);
        Repeat(11, Listen);
        Repeat(5, HoldInLocal);
        Repeat(3, AwaitBoth);
        Repeat(6, Consume);
        Repeat(2, () => Recurse(4));
        Repeat(4, () => Fetch<string>().AsTask());
        Repeat(8, () => Never().ContinueWith(_ => { }));
        Repeat(12, WithTimeout);
        Repeat(13, Finish);
        Task.WaitAll(Kept.TakeLast(13).Cast<Task>().ToArray());
        Repeat(1, async () => await Never());
        SynchronizationContext.SetSynchronizationContext(new OwnContext());
        Repeat(9, OnContext);
        SynchronizationContext.SetSynchronizationContext(null);
        StartDeadlock();
    }

    private static void Repeat(int count, Func<Task> start)
    {
        for (int i = 0; i < count; i++)
            Kept.Add(start());
    }

    private static Task Never()
    {
        var source = new TaskCompletionSource();
        Kept.Add(source);
        return source.Task;
    }

    private static async Task Reserve() => await Gate.WaitAsync();

    private static async Task Checkout()
    {
        var basket = new byte[10_000];
        await Reserve();
        GC.KeepAlive(basket);
    }

    private static async Task Restock() => await Reserve();

    private static async Task Listen() => await Shared.Task;

    private static async Task Inner() => await Never();

    // Its first field refers to the method that it awaits, just where a continuation would be.
    private static async Task HoldInLocal()
    {
        Task inner = Inner();
        await inner;
        GC.KeepAlive(inner);
    }

    private static async Task Half() => await Never();

    private static async Task AwaitBoth()
    {
        Task both = Task.WhenAll(Half(), Half());
        await both;
        GC.KeepAlive(both);
    }

    private static async Task Consume() => await Queue.Reader.ReadAsync();

    private static async Task Recurse(int depth) => await (depth == 1 ? Never() : Recurse(depth - 1));

    private static async ValueTask<T?> Fetch<T>()
    {
        await Never();
        return default;
    }

    private static async Task Slow() => await Never();

    private static async Task WithTimeout() => await Slow().WaitAsync(TimeSpan.FromDays(1));

    private static async Task Finish() => await Task.Delay(1);

    private static async Task BelowContext() => await Never();

    private static async Task OnContext() => await BelowContext();

    private static void StartDeadlock()
    {
        var start = new TaskCompletionSource();
        var pair = new Task[2];
        pair[0] = AwaitOther(start.Task, pair, 1);
        pair[1] = AwaitOther(start.Task, pair, 0);
        Kept.Add(pair);
        start.SetResult();
        Thread.Sleep(200);
    }

    private static async Task AwaitOther(Task start, Task[] pair, int other)
    {
        await start;
        await pair[other];
    }

    private sealed class OwnContext : SynchronizationContext;
}
