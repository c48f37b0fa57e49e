// Each job disposes of all that it can. The mended libraries have more that is disposable.
using System.Threading.Channels;
using Microsoft.Extensions.Caching.Memory;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Options;
using Microsoft.Extensions.Primitives;

namespace Tenants;

public sealed class Quota
{
    public string Plan { get; set; } = "";
    public int Seats { get; set; }
}

sealed class Quotas(IConfiguration settings)
{
    public void Read(int id)
    {
        using ServiceProvider services = Services();
        _ = services.GetRequiredService<IOptions<Quota>>().Value.Seats;
    }

    public void Watch(int id)
    {
        using ServiceProvider services = Services();
        _ = services.GetRequiredService<IOptionsMonitor<Quota>>().CurrentValue.Seats; // leak: options-monitor
    }

    ServiceProvider Services() => new ServiceCollection().Configure<Quota>(settings).BuildServiceProvider();
}

sealed class Overlays(IConfiguration shared)
{
    public void StandAlone(int id)
    {
        IConfigurationRoot own = new ConfigurationBuilder().AddInMemoryCollection(Overrides(id)).Build();
        using (own as IDisposable)
            _ = own["Tenant"];
    }

    public void Inherit(int id)
    {
        IConfigurationBuilder layers = new ConfigurationBuilder().AddConfiguration(shared).AddInMemoryCollection(Overrides(id));
        IConfigurationRoot merged = layers.Build(); // leak: chained-config
        using (merged as IDisposable)
            _ = merged["Plan"];
    }

    static Dictionary<string, string?> Overrides(int id) => new() { ["Tenant"] = $"tenant-{id}", ["Seats"] = "50" };
}

sealed class Session
{
    readonly char[] banner = new char[500];

    public void Redraw() => Array.Clear(banner);
}

sealed class Sessions(IConfigurationRoot settings)
{
    const int AtOnce = 200;

    public void Serve(int id)
    {
        for (int user = 0; user < AtOnce; user++)
            ChangeToken.OnChange(settings.GetReloadToken, new Session().Redraw).Dispose();
    }

    public void ServeAcrossReload(int id)
    {
        var listeners = new List<IDisposable>();
        for (int user = 0; user < AtOnce; user++)
            listeners.Add(ChangeToken.OnChange(settings.GetReloadToken, new Session().Redraw)); // leak: change-token
        settings.Reload();
        listeners.ForEach(listener => listener.Dispose());
    }
}

/// <summary>One loop looks tenants up through a cache, and some do not exist.</summary>
sealed class TenantDirectory
{
    const int AtOnce = 1500;

    readonly MemoryCache cache = new(new MemoryCacheOptions());
    readonly Channel<(bool Known, TaskCompletionSource Done)> batches =
        Channel.CreateUnbounded<(bool, TaskCompletionSource)>();

    public TenantDirectory() => _ = Task.Run(Serve);

    public Task Submit(int id) => Post(known: false);

    public Task SubmitKnown(int id) => Post(known: true);

    Task Post(bool known)
    {
        var done = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        batches.Writer.TryWrite((known, done));
        return done.Task;
    }

    async Task Serve()
    {
        await foreach ((bool known, TaskCompletionSource done) in batches.Reader.ReadAllAsync())
        {
            for (int tenant = 0; tenant < AtOnce; tenant++)
                _ = known ? Find(tenant % 50) : FindClosed(tenant);
            done.SetResult();
        }
    }

    string? Find(int tenant) => cache.GetOrCreate($"open-{tenant}", _ => "eu-west");

    string? FindClosed(int tenant)
    {
        try
        {
            return cache.GetOrCreate<string>($"closed-{tenant}", _ => throw new KeyNotFoundException()); // leak: cache-throws
        }
        catch (KeyNotFoundException)
        {
            return null;
        }
    }
}

sealed class Migration : IHostedService
{
    public Task StartAsync(CancellationToken cancellationToken) => Task.CompletedTask;

    public Task StopAsync(CancellationToken cancellationToken) => Task.CompletedTask;
}

sealed class Migrations
{
    public Task Check(int id)
    {
        using IHost host = Build();
        return Task.CompletedTask;
    }

    public async Task RunInHost(int id)
    {
        using IHost host = Build();
        await host.StartAsync(); // leak: host-lifetime
        await host.StopAsync();
    }

    static IHost Build() => new HostBuilder()
        .ConfigureServices((_, services) => services
            .AddHostedService<Migration>()
            .Configure<ConsoleLifetimeOptions>(console => console.SuppressStatusMessages = true))
        .Build();
}
