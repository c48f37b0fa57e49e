// Leaks of other shapes, which must be found from their growth alone.
using System.Collections.Concurrent;
using System.Collections.Immutable;
using System.Text;
using Microsoft.Extensions.Caching.Memory;

namespace Leaks;

sealed record Revision(Revision? Previous, string Text);

sealed class UndoHistory : Scenario
{
    Revision? latest;

    public override void Serve(int request) => latest = new Revision(latest, new string('r', 100));
}

sealed record Invoice(string Number, byte[] Pdf);

sealed class TwoIndexes : Scenario
{
    static readonly LinkedList<Invoice> ByAge = new();
    static readonly Dictionary<string, Invoice> ByNumber = new();

    public override void Serve(int request)
    {
        var invoice = new Invoice($"invoice-{request}", new byte[500]);
        ByAge.AddLast(invoice);
        ByNumber.Add(invoice.Number, invoice);
    }
}

sealed record Visit(string Page);

sealed class Tenant
{
    public List<Visit> Visits { get; } = [];
}

// The tenants grow too, slowly and rightly.
sealed class PerTenantLog : Scenario
{
    static readonly List<Tenant> Tenants = Enumerable.Range(0, 50).Select(_ => new Tenant()).ToList();

    public override void Serve(int request) => Tenants[request % Tenants.Count].Visits.Add(new Visit($"/page/{request}"));

    public override void EndRound() => Tenants.Add(new Tenant());
}

sealed record Quote(decimal Price, string Venue);

sealed class SortedTree : Scenario
{
    static ImmutableSortedDictionary<int, Quote> quotes = ImmutableSortedDictionary<int, Quote>.Empty;

    public override void Serve(int request) => quotes = quotes.Add(request, new Quote(request, $"venue-{request}"));
}

sealed record Token(string Text);

sealed class ThreadScratch : Scenario
{
    [ThreadStatic] static Stack<Token>? scratch;

    public override void Serve(int request) => (scratch ??= new()).Push(new Token($"token-{request}"));
}

sealed record Reply(byte[] Body);

sealed class LocalList : Scenario
{
    readonly BlockingCollection<Reply> replies = new(1);

    public LocalList() => new Thread(Gather) { IsBackground = true }.Start();

    public override void Serve(int request) => replies.Add(new Reply(new byte[200]));

    void Gather()
    {
        var all = new List<Reply>();
        foreach (Reply reply in replies.GetConsumingEnumerable())
            all.Add(reply);
    }
}

sealed class TextLog : Scenario
{
    static readonly StringBuilder Log = new();

    public override void Serve(int request) => Log.Append('x', 500).AppendLine();
}

readonly record struct Sample(long Time, double Value);

sealed class StructSamples : Scenario
{
    static readonly List<Sample> Samples = [];

    public override void Serve(int request) => Samples.AddRange(Enumerable.Repeat(new Sample(request, 1), 100));
}

sealed record Profile(string Name, byte[] Avatar);

sealed class CacheWithoutExpiry : Scenario
{
    static readonly MemoryCache Cache = new(new MemoryCacheOptions());

    public override void Serve(int request) => Cache.Set($"user-{request}", new Profile($"name-{request}", new byte[300]));
}

sealed record Rule(string Pattern);

// Each request wraps the pipeline in one more closure.
sealed class Decorators : Scenario
{
    static Func<string, bool> pipeline = _ => true;

    public override void Serve(int request)
    {
        var rule = new Rule($"rule-{request}");
        Func<string, bool> inner = pipeline;
        pipeline = text => text != rule.Pattern && inner(text);
    }
}
