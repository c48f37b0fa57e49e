// Objects in known states. A test finds each by the static that holds it.
using System.Collections.Concurrent;
using System.Text;
using System.Threading.Channels;
using Microsoft.Extensions.Caching.Memory;

namespace Exact;

internal sealed class Connection : IDisposable
{
    private int m_isDisposed;
    public void Dispose() => Interlocked.Exchange(ref m_isDisposed, 1);
}

internal class Job
{
    public bool IsCompleted { get; init; }
    public bool WasCanceled { get; init; }
}

internal sealed class NightlyJob : Job;

// None of these is a state of the object itself.
internal sealed record Statistics(int Disposed, int Completed, bool IsClosed, bool ShowCompleted);

internal sealed class Inbox : List<string>;

internal sealed record Session(int Attempts, long Ticket, bool Active, Uri Address, string Name);

internal sealed record Tenant(string Region, int Number);

internal sealed record Cached(int Hits, Tenant CacheKey);

internal static class States
{
    private static object? Connections, Jobs, Statistics, Tasks, Sources, Streams, Timers, Awaited, Registered;
    private static object? List, Dictionary, Set, Queue, Stack, Sorted, Linked, Builder, Stream, Semaphore;
    private static object? SharedDictionary, SharedQueue, SharedStack, Bag, Blocking;
    private static object? Bounded, Unbounded, SingleReader, Abandoned;
    private static object? SizedCache, UnsizedCache, Entries;
    private static object? Sessions, Cache, Waits, Texts;

    public static void Plant()
    {
        PlantFlags();
        PlantCollections();
        PlantChannels();
        PlantCaches();
        Sessions = Program.Many(50, i => new Session(3, 77, true, new Uri("http://shop.test/"), $"session-{1000 + i}"));
        Cache = Program.Many(50, i => new Cached(9, new Tenant("north", 1000 + i)));
        Waits = Program.Many(50, i => Wait($"tenant-{1000 + i}"));
    }

    private static readonly TaskCompletionSource Never = new();

    private static async Task Wait<T>(T subject)
    {
        await Task.CompletedTask;
        await Never.Task;
        GC.KeepAlive(subject);
    }

    private static T After<T>(T made, Action<T> change)
    {
        change(made);
        return made;
    }

    private static T Times<T>(this T made, int count, Action<T, int> step)
    {
        for (int i = 0; i < count; i++)
            step(made, i);
        return made;
    }

    private static T[] SomeDisposed<T>(int count, int disposed, Func<T> make) where T : IDisposable =>
        Program.Many(count, _ => make()).Times(disposed, (all, i) => all[i].Dispose());

    private static void PlantFlags()
    {
        Connections = SomeDisposed(30, 18, () => new Connection());
        Streams = SomeDisposed(9, 4, () => new MemoryStream());
        Timers = SomeDisposed(7, 2, () => new Timer(_ => { }));
        Jobs = Program.Many(20, i => new NightlyJob { IsCompleted = i < 12, WasCanceled = i < 5 });
        Statistics = Program.Many(5, _ => new Statistics(1, 1, true, true));
        Tasks = Program.Many(40, _ => new TaskCompletionSource<int>())
            .Times(11, (all, i) => all[i].SetResult(i))
            .Times(6, (all, i) => all[11 + i].SetCanceled())
            .Times(2, (all, i) => all[17 + i].SetException(new IOException()));
        Sources = Program.Many(10, _ => new CancellationTokenSource())
            .Times(3, (all, i) => all[i].Cancel())
            .Times(4, (all, i) => all[9 - i].Dispose());
        Awaited = new TaskCompletionSource().Task.Times(14, (task, _) => task.ContinueWith(_ => { }));
        Registered = new CancellationTokenSource().Times(25, (source, i) =>
        {
            CancellationTokenRegistration registration = source.Token.Register(() => { });
            if (i % 5 == 0)
                registration.Dispose();
        });
    }

    private static void PlantCollections()
    {
        List = new Inbox { Capacity = 1_000 }.Times(3, (list, _) => list.Add(""));
        Dictionary = new Dictionary<int, int>(107).Times(100, (map, i) => map[i] = i).Times(60, (map, i) => map.Remove(i));
        Set = new HashSet<long>(89).Times(80, (set, i) => set.Add(i)).Times(80, (set, i) => set.Remove(i));
        Queue = new Queue<int>(64).Times(50, (queue, i) => queue.Enqueue(i)).Times(45, (queue, _) => queue.Dequeue());
        Stack = new Stack<int>(32).Times(6, (stack, i) => stack.Push(i));
        Sorted = new SortedDictionary<int, int>().Times(8, (map, i) => map[i] = i);
        Linked = new LinkedList<int>().Times(9, (list, i) => list.AddLast(i));
        Builder = new StringBuilder("twelve chars", 500);
        Stream = After(new MemoryStream(4_096), stream => stream.Write(new byte[100]));
        Semaphore = new SemaphoreSlim(0).Times(13, (semaphore, _) => semaphore.WaitAsync());
        SharedDictionary = new ConcurrentDictionary<int, int>(4, 521).Times(70, (map, i) => map[i] = i);
        SharedQueue = new ConcurrentQueue<int>().Times(200, (queue, i) => queue.Enqueue(i))
            .Times(10, (queue, i) => queue.TryDequeue(out _));
        SharedStack = new ConcurrentStack<int>().Times(15, (stack, i) => stack.Push(i));
        Bag = new ConcurrentBag<int>().Times(16, (bag, i) => bag.Add(i));
        Blocking = new BlockingCollection<int>(40).Times(17, (items, i) => items.Add(i));
    }

    private static void PlantChannels()
    {
        Bounded = Channel.CreateBounded<int>(4).Times(10, (channel, i) => channel.Writer.WriteAsync(i).AsTask());
        Unbounded = After(Channel.CreateUnbounded<int>().Times(21, (channel, i) => channel.Writer.TryWrite(i)),
                          channel => channel.Writer.Complete());
        SingleReader = Channel.CreateUnbounded<int>(new() { SingleReader = true })
            .Times(30, (channel, i) => channel.Writer.TryWrite(i))
            .Times(28, (channel, i) => channel.Reader.TryRead(out _))
            .Times(20, (channel, i) => channel.Writer.TryWrite(i));
        // Before .NET 10 a cancelled reader stays on the channel until the next write.
        Abandoned = Channel.CreateUnbounded<int>().Times(100, (channel, i) =>
        {
            using var source = new CancellationTokenSource();
            _ = i % 2 == 0 ? (Task)channel.Reader.WaitToReadAsync(source.Token).AsTask()
                           : channel.Reader.ReadAsync(source.Token).AsTask();
            if (i >= 4)
                source.Cancel();
        });
    }

    private static void PlantCaches()
    {
        SizedCache = new MemoryCache(new MemoryCacheOptions { SizeLimit = 5_000_000_000 })
            .Times(3, (cache, i) => cache.Set(i, "", new MemoryCacheEntryOptions { Size = 1_500_000_000 }));
        var unsized = new MemoryCache(new MemoryCacheOptions());
        UnsizedCache = unsized;
        Entries = Program.Many(10, i =>
        {
            using ICacheEntry entry = unsized.CreateEntry(i).SetValue("");
            return i < 2 ? entry.SetAbsoluteExpiration(TimeSpan.FromDays(1))
                 : i < 5 ? entry.SetSlidingExpiration(TimeSpan.FromDays(1))
                 : entry;
        });
    }

    // Six that differ only in their last character, and four that are equal.
    public static void PlantLongStrings() =>
        Texts = Program.Many(10, i => i < 6 ? new string('a', 100_000) + i : new string('b', 90_000));
}
