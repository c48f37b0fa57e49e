using Autofac.Extensions.DependencyInjection;
using Microsoft.EntityFrameworkCore;
using OpenTelemetry.Trace;
using Prometheus;
using Serilog;
using Serilog.Events;

namespace Store;

static class Service
{
    public static async Task Run()
    {
        using var database = new DatabaseFile();
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(
            new WebApplicationOptions { ContentRootPath = AppContext.BaseDirectory });
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Host.UseServiceProviderFactory(new AutofacServiceProviderFactory());
        AddLibraries(builder.Services, database);
        AddFeatures(builder.Services);

        await using WebApplication app = builder.Build();
        database.Fill(app.Services);
        app.UseSerilogRequestLogging();
        app.UseHttpMetrics();
        app.MapMetrics();
        foreach ((string name, Delegate handler) in Routes.Pages.Concat(Routes.Features))
            app.MapGet($"/{name}/{{id:int}}", handler);

        await app.StartAsync();
        PaymentClient.Address = new Uri(app.Urls.First());
        Console.WriteLine($"ready pid={Environment.ProcessId} url={app.Urls.First()}");
        await app.WaitForShutdownAsync();
    }

    static void AddLibraries(IServiceCollection services, DatabaseFile database)
    {
        services.AddSerilog(log => log
            .MinimumLevel.Override("Microsoft", LogEventLevel.Warning)
            .MinimumLevel.Override("System", LogEventLevel.Warning)
            .Enrich.FromLogContext()
            .WriteTo.Sink(new RecentLog())
            .WriteTo.Console(LogEventLevel.Error, standardErrorFromLevel: LogEventLevel.Error));
        // Spans are recorded, but no exporter sends them anywhere.
        services.AddOpenTelemetry().WithTracing(tracing => tracing
            .AddAspNetCoreInstrumentation()
            .AddSource(ShipmentTracker.Source.Name));
        services.AddDbContextFactory<StoreDb>(options => options.UseSqlite(database.ConnectionString));
        services.AddMemoryCache();
        services.AddHttpClient<PaymentClient>()
            .ConfigurePrimaryHttpMessageHandler(() => new SocketsHttpHandler { UseProxy = false });
    }

    static void AddFeatures(IServiceCollection services)
    {
        Type[] singletons =
        [
            typeof(Catalog), typeof(CartStore), typeof(DownloadService), typeof(SupplierGateway),
            typeof(Billing), typeof(ExportService), typeof(Outbox), typeof(RateRefresher), typeof(UploadService),
            typeof(StockLookup), typeof(Warehouse), typeof(ShipmentTracker), typeof(PriceFeed),
            typeof(PriceImporter), typeof(Gallery), typeof(LatencyLog), typeof(ReportScheduler),
            typeof(RefundGateway), typeof(OrderTimeline), typeof(ChatRoom), typeof(CatalogEditor),
        ];
        foreach (Type type in singletons)
            services.AddSingleton(type);
        services.AddScoped<ProductPages>().AddScoped<ProductSearch>().AddScoped<TaxCalculator>();
        services.AddTransient<InvoiceRenderer>();
    }
}
