// A library owns the structure that grows, and the application's use of it is the cause.
using System.Diagnostics;
using System.Linq.Expressions;
using System.Threading.Channels;
using Autofac;
using Microsoft.EntityFrameworkCore;
using Prometheus;

namespace Store;

sealed class InvoiceRenderer : IDisposable
{
    readonly MemoryStream page = new(2000);

    public long Render(int id) => id + page.Capacity;

    public void Dispose() => page.Dispose();
}

/// <summary>A singleton, so the scope that it is given is Autofac's root.</summary>
sealed class Billing(ILifetimeScope root)
{
    public long Invoice(int id)
    {
        using ILifetimeScope scope = root.BeginLifetimeScope();
        return (Leak.In("invoices") ? root : scope).Resolve<InvoiceRenderer>().Render(id); // leak: invoices
    }
}

sealed class CsvExporter : IDisposable
{
    readonly char[] line = new char[800];

    public int Write(int id) => id + line.Length;

    public void Dispose() => Array.Clear(line);
}

/// <summary>The same mistake with Microsoft's container.</summary>
sealed class ExportService
{
    readonly ServiceProvider exporters = new ServiceCollection().AddTransient<CsvExporter>().BuildServiceProvider();

    public int Export(int id)
    {
        using IServiceScope scope = exporters.CreateScope();
        return (Leak.In("exports") ? exporters : scope.ServiceProvider).GetRequiredService<CsvExporter>().Write(id); // leak: exports
    }
}

static class PageViews
{
    static readonly Histogram Durations =
        Metrics.CreateHistogram("store_page_seconds", "Time taken to show a page.", "path");

    public static int Count(int id)
    {
        Durations.WithLabels(Leak.In("page-views") ? $"/orders/{id}" : "/orders/{id}").Observe(0.01); // leak: page-views
        return id;
    }
}

/// <summary>A singleton with a context of its own, which tracks each row that it reads.</summary>
sealed class PriceImporter(IDbContextFactory<StoreDb> contexts)
{
    readonly StoreDb db = contexts.CreateDbContext();

    public int Import(int id)
    {
        int first = id * 3 % PriceChange.Count;
        lock (db)
        {
            List<PriceChange> changes = [.. db.PriceChanges.Where(row => row.Id >= first && row.Id < first + 3)]; // leak: imports
            if (!Leak.In("imports"))
                db.ChangeTracker.Clear();
            return changes.Count;
        }
    }
}

/// <summary>A constant in the expression makes each search a new query for EF Core to compile.</summary>
sealed class ProductSearch(StoreDb db)
{
    public int Find(int id)
    {
        int wanted = id / 8;
        Expression<Func<Product, bool>> filter = product => product.Id == wanted;
        return db.Products.AsNoTracking().Where(Leak.In("search") ? IdIs(wanted) : filter).ToList().Count; // leak: search
    }

    static Expression<Func<Product, bool>> IdIs(int id)
    {
        ParameterExpression product = Expression.Parameter(typeof(Product));
        Expression test = Expression.Equal(Expression.Property(product, nameof(Product.Id)), Expression.Constant(id));
        return Expression.Lambda<Func<Product, bool>>(test, product);
    }
}

/// <summary>An activity that is not stopped stays current, and becomes the parent of the next.</summary>
sealed class ShipmentTracker
{
    public static readonly ActivitySource Source = new("Store.Shipments");

    readonly Channel<int> updates = Channel.CreateBounded<int>(16);

    public ShipmentTracker()
    {
        using (ExecutionContext.SuppressFlow())
            _ = Task.Run(ProcessUpdates);
    }

    public Task Track(int id) => updates.Writer.WriteAsync(id).AsTask();

    async Task ProcessUpdates()
    {
        await foreach (int shipment in updates.Reader.ReadAllAsync())
        {
            Activity? activity = Source.StartActivity("track shipment"); // leak: shipments
            activity?.SetTag("shipment", $"parcel-{shipment}");
            if (!Leak.In("shipments"))
                activity?.Stop();
        }
    }
}
