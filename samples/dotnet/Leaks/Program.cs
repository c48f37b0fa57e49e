// Leaks SCENARIO... [--repaired]
// Prints "ready", and then serves a round of requests for each line of input and prints "done".
using System.Runtime.CompilerServices;

namespace Leaks;

abstract class Scenario
{
    /// <summary>Whether to run the twin that does not leak.</summary>
    public static bool Repaired { get; set; }

    public abstract void Serve(int request);

    public virtual void EndRound() { }

    public virtual void Stop() { }
}

static class Program
{
    const int RequestsPerRound = 1000;

    static readonly Dictionary<string, Func<Scenario>> Scenarios = new()
    {
        ["event-handler"] = () => new EventHandlerLeak(),
        ["static-collection"] = () => new StaticCollectionLeak(),
        ["cancellation"] = () => new CancellationLeak(),
        ["timer"] = () => new TimerLeak(),
        ["di-scope"] = () => new RootScopeLeak(),
        ["queue"] = () => new QueueLeak(),
        ["channel"] = () => new ChannelLeak(),
        ["async-local"] = () => new AsyncLocalLeak(),
        ["continuation"] = () => new ContinuationLeak(),
        ["finalizer"] = () => new FinalizerLeak(),
        ["weak-table"] = () => new WeakTableLeak(),
        ["gc-handle"] = () => new HandleLeak(),

        ["undo-history"] = () => new UndoHistory(),
        ["two-indexes"] = () => new TwoIndexes(),
        ["per-tenant"] = () => new PerTenantLog(),
        ["sorted-tree"] = () => new SortedTree(),
        ["thread-static"] = () => new ThreadScratch(),
        ["local-list"] = () => new LocalList(),
        ["text-log"] = () => new TextLog(),
        ["struct-samples"] = () => new StructSamples(),
        ["memory-cache"] = () => new CacheWithoutExpiry(),
        ["decorators"] = () => new Decorators(),

        ["stable-table"] = () => new StableTable(),
        ["bounded-cache"] = () => new BoundedCache(),
        ["warm-up"] = () => new WarmUp(),
        ["moving-work"] = () => new MovingWork(),
        ["web-service"] = () => new WebService(),
    };

    static int Main(string[] args)
    {
        Scenario.Repaired = args.Contains("--repaired");
        string[] names = args.Where(word => word != "--repaired").ToArray();
        if (names.Length == 0 || !names.All(Scenarios.ContainsKey))
        {
            Console.Error.WriteLine("usage: Leaks SCENARIO... [--repaired]");
            Console.Error.WriteLine("scenarios: " + string.Join(' ', Scenarios.Keys));
            return 2;
        }

        Scenario[] scenarios = names.Select(name => Scenarios[name]()).ToArray();
        Console.WriteLine($"ready pid={Environment.ProcessId}");
        for (int round = 0; Console.ReadLine() != null; round++)
        {
            foreach (Scenario scenario in scenarios)
                ServeRound(scenario, round);
            Console.WriteLine($"done requests={(round + 1) * RequestsPerRound}");
        }
        foreach (Scenario scenario in scenarios)
            scenario.Stop();
        return 0;
    }

    // Not inlined, so that no dead local of Main keeps a request's objects alive.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ServeRound(Scenario scenario, int round)
    {
        for (int i = 0; i < RequestsPerRound; i++)
            scenario.Serve(round * RequestsPerRound + i);
        scenario.EndRound();
    }
}
