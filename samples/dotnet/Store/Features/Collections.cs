// Something is added for each request, and nothing takes it out.
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Threading.Channels;
using Microsoft.Extensions.Caching.Memory;

namespace Store;

sealed record AuditEntry(DateTime Time, string User, string Detail);

static class AuditTrail
{
    static readonly List<AuditEntry> Entries = [];

    public static int Record(int id)
    {
        lock (Entries)
        {
            Entries.Add(new AuditEntry(DateTime.UtcNow, $"user-{id}", $"viewed order {id}".PadRight(200))); // leak: audit
            if (!Leak.In("audit") && Entries.Count > 10)
                Entries.RemoveAt(0);
            return Entries.Count;
        }
    }
}

sealed record CartLine(int Product, int Quantity, string Note);

sealed class Cart
{
    public List<CartLine> Lines { get; } = [];
}

sealed class CartStore
{
    readonly ConcurrentDictionary<string, Cart> cartsBySession = new();

    public int Visit(int id)
    {
        string session = $"session-{id}";
        Cart cart = cartsBySession.GetOrAdd(session, _ => new Cart()); // leak: carts
        for (int line = 0; line < 3 + id % 5; line++)
            cart.Lines.Add(new CartLine(line, 1, $"gift wrap {line}"));
        if (!Leak.In("carts"))
            cartsBySession.TryRemove(session, out _);
        return cart.Lines.Count;
    }
}

readonly record struct LatencySample(long Ticks, double Milliseconds);

/// <summary>One array of structs, which grows only when it doubles.</summary>
sealed class LatencyLog
{
    readonly List<LatencySample> samples = [];

    public int Record(int id)
    {
        lock (samples)
        {
            if (!Leak.In("latencies"))
                samples.Clear();
            for (int stage = 0; stage < 100; stage++)
                samples.Add(new LatencySample(id, stage)); // leak: latencies
            return samples.Count;
        }
    }
}

sealed record Email(string To, string Body);

sealed class Outbox
{
    readonly Channel<Email> unsent = Channel.CreateUnbounded<Email>();

    public Outbox()
    {
        using (ExecutionContext.SuppressFlow())
            _ = Task.Run(Deliver);
    }

    public bool Post(int id) =>
        unsent.Writer.TryWrite(new Email($"customer{id}@example.invalid", $"Order {id} has shipped".PadRight(400))); // leak: outbox

    async Task Deliver()
    {
        await foreach (Email email in unsent.Reader.ReadAllAsync())
            if (Leak.In("outbox"))
                throw new FormatException($"Cannot send to {email.To}");
    }
}

/// <summary>The key holds the time, so no entry is found again. Keys and values are plain strings.</summary>
sealed class StockLookup(IMemoryCache cache)
{
    public string? Describe(int id)
    {
        string key = Leak.In("stock") ? $"stock:{id % 10}:{DateTime.UtcNow.Ticks}" : $"stock:{id % 10}"; // leak: stock
        return cache.GetOrCreate(key, _ => $"{id % 7} left in the warehouse".PadRight(300)); // leak: stock
    }
}

sealed class OrderSchema;

/// <summary>A value lives as long as its key, unless its table dies. These values keep their table alive.</summary>
sealed class OrderValidator(object? table)
{
    static readonly OrderSchema Schema = new();

    public object? Table { get; } = table;
    public byte[] Rules { get; } = new byte[1500];

    public static int Check(int id)
    {
        var validators = new ConditionalWeakTable<OrderSchema, OrderValidator>();
        validators.Add(Schema, new OrderValidator(validators)); // leak: validators
        if (!Leak.In("validators"))
            validators.Remove(Schema);
        return id;
    }
}

static class Coupons
{
    public static int Redeem(int id) => Enumerable.Range(0, 5).Sum(n => Normalize($"coupon-{id}-{n}").Length);

    static string Normalize(string code)
    {
        string padded = code.PadRight(80, '0');
        return Leak.In("coupons") ? string.Intern(padded) : padded; // leak: coupons
    }
}
