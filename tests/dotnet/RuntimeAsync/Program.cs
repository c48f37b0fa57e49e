// Methods that the runtime's own async has suspended. Each shape of waiting has a count of its own. It prints
// "ready", and ends with its input.
using System.Runtime.CompilerServices;
using System.Threading.Channels;

namespace RuntimeAsync
{
    internal static class Waits
    {
        private static readonly SemaphoreSlim Gate = new(0);
        private static readonly TaskCompletionSource Shared = new();
        private static readonly Channel<int> Queue = Channel.CreateUnbounded<int>();
        private static readonly List<object> Kept = [];

        private static void Main()
        {
            Repeat(40, Checkout);
            Repeat(11, Listen);
            Repeat(6, Consume);
            Repeat(3, AwaitBoth);
            Repeat(5, Classic);
            Repeat(7, AwaitClassic);
            Repeat(8, AwaitOwnAwaiter);
            Repeat(9, AwaitStarted);
            Repeat(13, Finish);
            Task.WaitAll([.. Kept.TakeLast(13).Cast<Task>()]);
            GC.Collect();
            Console.WriteLine("ready");
            Console.In.ReadToEnd();
        }

        private static void Repeat(int count, Func<Task> start)
        {
            for (int i = 0; i < count; i++)
                Kept.Add(start());
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static async Task Reserve<T>(T item)
        {
            await Gate.WaitAsync();
            GC.KeepAlive(item);
        }

        private static async Task Checkout()
        {
            var basket = new byte[10_000];
            await Reserve("item");
            GC.KeepAlive(basket);
        }

        // A call that is the last thing that a method does may leave it no frame.
        private static async Task Listen()
        {
            await Shared.Task.ConfigureAwait(false);
            Kept.Clear();
        }

        private static async Task Consume() => Kept.Add(await Queue.Reader.ReadAsync());

        private static async Task Half()
        {
            await Task.Delay(TimeSpan.FromDays(1));
            Kept.Clear();
        }

        private static async Task AwaitBoth()
        {
            await Task.WhenAll(Half(), Half());
            Kept.Clear();
        }

        [RuntimeAsyncMethodGeneration(false)]
        private static async Task Classic() => await Half();

        private static async Task AwaitClassic()
        {
            await Classic();
            Kept.Clear();
        }

        private sealed class Signal : INotifyCompletion
        {
            public bool IsCompleted => false;
            public Signal GetAwaiter() => this;
            public void GetResult() { }
            public void OnCompleted(Action resume) => Kept.Add(resume);
        }

        private static async Task AwaitOwnAwaiter()
        {
            await new Signal();
            Kept.Clear();
        }

        private static async Task AwaitStarted()
        {
            Task started = Half();
            Kept.Add(started);
            await started;
            Kept.Clear();
        }

        private static async Task Finish() => await Task.Delay(1);
    }
}

namespace System.Runtime.CompilerServices
{
    // The compiler knows this by its name.
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class RuntimeAsyncMethodGenerationAttribute(bool runtimeAsync) : Attribute
    {
        public bool RuntimeAsync { get; } = runtimeAsync;
    }
}
