// Written after the leak finder had been tuned on the other features, to see how it does on what it has not met.
using System.Collections.Concurrent;
using System.Collections.Immutable;
using System.Diagnostics.Metrics;
using System.Reactive.Subjects;
using System.Threading.Channels;
using Microsoft.Extensions.Primitives;
using Polly;
using Polly.Registry;

namespace Store;

/// <summary>Polly's registry keeps a pipeline for each key, and the key holds the order's id.</summary>
sealed class RefundGateway
{
    readonly ResiliencePipelineRegistry<string> pipelines = new();

    public int Refund(int id) => pipelines // leak: refunds
        .GetOrAddPipeline(Leak.In("refunds") ? $"refund-{id}" : "refund", builder => builder.AddRetry(new())) // leak: refunds
        .Execute(() => id);
}

sealed record OrderEvent(int Order, string Summary);

/// <summary>A ReplaySubject with no limit keeps all that it has published.</summary>
sealed class OrderTimeline
{
    readonly ReplaySubject<OrderEvent> history = Leak.In("timelines") ? new() : new(bufferSize: 10); // leak: timelines

    public int Publish(int id)
    {
        history.OnNext(new OrderEvent(id, $"order {id} was packed".PadRight(300))); // leak: timelines
        return id;
    }
}

/// <summary>The runtime lists each Meter until it is disposed.</summary>
sealed class BasketGauge
{
    readonly int[] sizes = new int[300];

    public static int Observe(int id)
    {
        var gauge = new BasketGauge();
        var meter = new Meter("Store.Baskets"); // leak: baskets
        meter.CreateObservableGauge("basket_size", gauge.Largest);
        if (!Leak.In("baskets"))
            meter.Dispose();
        return id;
    }

    int Largest() => sizes.Max();
}

sealed class ThemeRenderer
{
    readonly char[] styles = new char[700];

    public static int Render(IConfiguration configuration, int id)
    {
        var renderer = new ThemeRenderer();
        IDisposable listener = ChangeToken.OnChange(configuration.GetReloadToken, renderer.Reload); // leak: themes
        if (!Leak.In("themes"))
            listener.Dispose();
        return id;
    }

    void Reload() => Array.Clear(styles);
}

/// <summary>A member who leaves is not removed, so the loop that reads their channel stays too.</summary>
sealed class ChatRoom
{
    readonly ConcurrentDictionary<int, ChannelWriter<string>> members = new();

    public int Join(int id)
    {
        var inbox = Channel.CreateUnbounded<string>();
        members[id] = inbox.Writer; // leak: chats
        _ = Forward(inbox.Reader);
        if (!Leak.In("chats") && members.TryRemove(id, out ChannelWriter<string>? writer))
            writer.Complete();
        return id;
    }

    static async Task Forward(ChannelReader<string> inbox)
    {
        var transcript = new List<string>(100);
        await foreach (string message in inbox.ReadAllAsync())
            transcript.Add(message);
    }
}

sealed record CatalogVersion(int Number, byte[] Changes, CatalogVersion? Previous);

/// <summary>Each version refers to the one before it.</summary>
sealed class CatalogEditor
{
    CatalogVersion? current;

    public int Edit(int id)
    {
        current = new CatalogVersion(id, new byte[900], Leak.In("versions") ? current : null); // leak: versions
        return id;
    }
}

/// <summary>With no Equals, no two keys are the same.</summary>
sealed class ShippingKey(string country, int weight)
{
    public string Country { get; } = country;
    public int Weight { get; } = weight;
}

static class ShippingRates
{
    static readonly ShippingKey Domestic = new("domestic", 0);
    static ImmutableDictionary<ShippingKey, decimal[]> known = ImmutableDictionary<ShippingKey, decimal[]>.Empty;

    public static int Quote(int id) => ImmutableInterlocked // leak: shipping
        .GetOrAdd(ref known, Leak.In("shipping") ? new ShippingKey("domestic", 0) : Domestic, _ => new decimal[40]) // leak: shipping
        .Length + id;
}

sealed class SearchIndexJob
{
    readonly byte[] postings = new byte[1500];

    /// <summary>A loop that waits an hour between runs, and is never cancelled.</summary>
    public static int Schedule(int id)
    {
        using var stop = new CancellationTokenSource();
        using (ExecutionContext.SuppressFlow())
            _ = new SearchIndexJob().RefreshHourly(stop.Token); // leak: indexes
        if (!Leak.In("indexes"))
            stop.Cancel();
        return id;
    }

    async Task RefreshHourly(CancellationToken stop)
    {
        while (!stop.IsCancellationRequested)
        {
            postings[0]++;
            await Task.Delay(TimeSpan.FromHours(1), stop).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing); // leak: indexes
        }
    }
}
