// Programs that hold much memory, or grow for a while, and do not leak.
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;

namespace Leaks;

sealed record Postcode(string Code, string Town);

sealed class StableTable : Scenario
{
    static readonly Dictionary<int, Postcode> Postcodes = new();

    public StableTable()
    {
        for (int i = 0; i < 50_000; i++)
            Postcodes[i] = new Postcode($"code-{i}", $"town-{i}");
    }

    public override void Serve(int request) => Postcodes[request % Postcodes.Count] = new Postcode($"code-{request}", "moved");
}

sealed record Thumbnail(int Key, byte[] Pixels);

// It fills up during the second round.
sealed class BoundedCache : Scenario
{
    const int Capacity = 1800;
    static readonly Dictionary<int, LinkedListNode<Thumbnail>> ByKey = new();
    static readonly LinkedList<Thumbnail> ByUse = new();
    readonly Random random = new(1);

    public override void Serve(int request)
    {
        ByKey[request] = ByUse.AddLast(new Thumbnail(request, new byte[random.Next(500, 1500)]));
        if (ByUse.Count <= Capacity)
            return;
        ByKey.Remove(ByUse.First!.Value.Key);
        ByUse.RemoveFirst();
    }
}

sealed record Template(byte[] Code);

// Each round meets fewer pages for the first time.
sealed class WarmUp : Scenario
{
    static readonly Dictionary<int, Template> Compiled = new();
    readonly Random random = new(1);

    public override void Serve(int request) => Compiled.TryAdd(random.Next(350), new Template(new byte[10_000]));
}

sealed record Job(byte[] Input);

// One list grows as fast as the other shrinks.
sealed class MovingWork : Scenario
{
    static readonly Stack<Job> Waiting = new(Enumerable.Range(0, 10_000).Select(_ => new Job(new byte[200])));
    static readonly List<Job> Finished = [];

    public override void Serve(int request)
    {
        if (Waiting.TryPop(out Job? job))
            Finished.Add(job);
    }
}

sealed record Receipt(int Order, string Text);

sealed class ReceiptStore
{
    readonly Dictionary<int, Receipt> recent = new();

    public int Add(int order)
    {
        lock (recent)
        {
            recent[Scenario.Repaired ? order % 100 : order] = new Receipt(order, new string('r', 400));
            return recent.Count;
        }
    }
}

// A real ASP.NET Core service and its client. It is healthy with --repaired; without, a singleton leaks.
sealed class WebService : Scenario
{
    readonly WebApplication app;
    readonly HttpClient client;

    public WebService()
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Services.AddSingleton<ReceiptStore>();
        app = builder.Build();
        app.MapGet("/order/{id}", (int id, ReceiptStore store) => store.Add(id));
        app.StartAsync().Wait();
        client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(app.Urls.First()) };
    }

    public override void Serve(int request) => client.GetStringAsync($"/order/{request}").Wait();
}
