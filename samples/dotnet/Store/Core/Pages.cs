// The parts that never leak, though their caches and pools rise and fall with the load.
using Microsoft.EntityFrameworkCore;
using Microsoft.Extensions.Caching.Memory;
using Newtonsoft.Json;
using Polly;
using Serilog.Core;
using Serilog.Events;

namespace Store;

sealed class ProductPages(StoreDb db, IMemoryCache cache)
{
    const int Bestsellers = 40;

    public Task<Product?> Show(int request)
    {
        int id = request % Bestsellers;
        return cache.GetOrCreateAsync($"product:{id}", entry =>
        {
            entry.SlidingExpiration = TimeSpan.FromMinutes(5);
            return db.Products.AsNoTracking().SingleAsync(product => product.Id == id);
        });
    }

    public async Task<string> List(int request)
    {
        int category = request % 20;
        return JsonConvert.SerializeObject(await db.Products.Where(p => p.Category == category).ToListAsync());
    }
}

/// <summary>Calls the service's own /payments, as it would call a provider.</summary>
sealed class PaymentClient(HttpClient http)
{
    static readonly ResiliencePipeline Retries = new ResiliencePipelineBuilder()
        .AddRetry(new() { MaxRetryAttempts = 2 })
        .AddTimeout(TimeSpan.FromMinutes(1))
        .Build();

    public static Uri? Address { get; set; }

    public async Task<string> Charge(int order) => await Retries.ExecuteAsync(
        async token => await http.GetStringAsync(new Uri(Address!, $"/payments/{order}"), token));
}

sealed class RecentLog : ILogEventSink
{
    readonly Queue<LogEvent> events = new();

    public void Emit(LogEvent logEvent)
    {
        lock (events)
        {
            events.Enqueue(logEvent);
            if (events.Count > 200)
                events.Dequeue();
        }
    }
}
