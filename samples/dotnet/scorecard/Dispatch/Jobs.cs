using System.Reactive.Concurrency;
using System.Reactive.Linq;
using System.Security.Cryptography;
using HandlebarsDotNet;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.FileProviders;
using Microsoft.IdentityModel.Tokens;

namespace Dispatch;

/// <summary>An endless sequence of ticks, in simulated time.</summary>
sealed class CourierClock : IDisposable
{
    static readonly TimeSpan Step = TimeSpan.FromSeconds(1);

    readonly HistoricalScheduler time = new();
    readonly IDisposable ticks;

    public CourierClock()
    {
        IObservable<int> seconds = Observable.Generate(0, _ => true, n => n + 1, n => n, _ => Step, time); // leak: rx-generate
        ticks = seconds.Subscribe(_ => { }); // leak: rx-generate
    }

    public void Tick(int id) => time.AdvanceBy(Step);

    public void CountStops(int id) => Observable.Range(id, 3, Scheduler.Immediate).Count().Subscribe(_ => { }).Dispose();

    public void Dispose() => ticks.Dispose();
}

static class Receipts
{
    static readonly SymmetricSecurityKey Key = new(RandomNumberGenerator.GetBytes(32)) { KeyId = "receipts" };

    public static void Sign(int id) => SignWith(CryptoProviderFactory.Default, id);

    public static void SignApart(int id)
    {
        var factory = new CryptoProviderFactory { CacheSignatureProviders = false }; // leak: crypto-factories
        SignWith(factory, id);
    }

    static void SignWith(CryptoProviderFactory factory, int id)
    {
        SignatureProvider signer = factory.CreateForSigning(Key, SecurityAlgorithms.HmacSha256);
        signer.Sign(BitConverter.GetBytes(id));
        factory.ReleaseSignatureProvider(signer);
    }
}

sealed record Tariff(decimal PerMile);

static class Tariffs
{
    static readonly IServiceCollection Services = new ServiceCollection().AddSingleton(new Tariff(2));
    static readonly ServiceProvider Shared = Services.BuildServiceProvider();

    public static void Price(int id)
    {
        using IServiceScope scope = Shared.CreateScope();
        scope.ServiceProvider.GetRequiredService<Tariff>();
    }

    /// <summary>The provider has nothing to dispose of, and is left to the GC.</summary>
    public static void PriceAndForget(int id)
    {
        ServiceProvider own = Services.BuildServiceProvider(); // leak: service-providers
        own.GetRequiredService<Tariff>();
        if (id % 1000 == 0)
            GC.Collect(1);
    }
}

sealed class Notices
{
    readonly IHandlebars templates = Handlebars.Create();
    readonly HandlebarsTemplate<object, object> standard;

    public Notices() => standard = templates.Compile("Parcel {{Parcel}} is on its way.");

    public void RenderStandard(int id) => standard(new { Parcel = id });

    public void RenderCustom(int id)
    {
        HandlebarsTemplate<object, object> custom = templates.Compile("Hello, {{Parcel}} is near."); // leak: handlebars
        custom(new { Parcel = id });
        if (id % 100 == 0)
            GC.Collect();
    }
}

sealed class DepotSettings : IDisposable
{
    readonly PhysicalFileProvider folder = new(Directory.CreateTempSubdirectory().FullName);

    public void Read(int id)
    {
        IConfigurationRoot settings = Layers(reloadOnChange: false).Build();
        using (settings as IDisposable)
            _ = settings["Depot"];
    }

    public void ReadWatching(int id)
    {
        IConfigurationRoot settings = Layers(reloadOnChange: true).Build(); // leak: json-settings
        using (settings as IDisposable)
            _ = settings["Depot"];
    }

    public void Dispose() => folder.Dispose();

    IConfigurationBuilder Layers(bool reloadOnChange) =>
        new ConfigurationBuilder().AddJsonFile(folder, "depot.json", optional: true, reloadOnChange);
}
