// A short-lived object signs up with a long-lived one, and never signs off.
using System.Reactive.Linq;
using System.Reactive.Subjects;
using Microsoft.Extensions.Options;

namespace Store;

sealed class Catalog
{
    public event EventHandler? PricesChanged;

    public void Reprice() => PricesChanged?.Invoke(this, EventArgs.Empty);
}

sealed class DashboardWidget
{
    readonly double[] chart = new double[250];

    public static int Show(Catalog catalog, int id)
    {
        var widget = new DashboardWidget();
        catalog.PricesChanged += widget.Redraw; // leak: dashboards
        if (id % 100 == 0)
            catalog.Reprice();
        if (!Leak.In("dashboards"))
            catalog.PricesChanged -= widget.Redraw;
        return widget.chart.Length;
    }

    void Redraw(object? sender, EventArgs e) => chart[0]++;
}

sealed class TaxOptions
{
    public decimal Rate { get; set; } = 0.2m;
}

sealed class TaxCalculator : IDisposable
{
    readonly decimal[] rates = new decimal[60];
    readonly IDisposable? listener;

    public TaxCalculator(IOptionsMonitor<TaxOptions> options)
    {
        Load(options.CurrentValue);
        listener = options.OnChange(Load); // leak: taxes
    }

    public decimal For(int region) => rates[region % rates.Length];

    public void Dispose()
    {
        if (!Leak.In("taxes"))
            listener?.Dispose();
    }

    void Load(TaxOptions options) => Array.Fill(rates, options.Rate);
}

sealed class ReportScheduler
{
    public event Action? DayEnded;

    public void EndDay() => DayEnded?.Invoke();
}

/// <summary>Few and large: one request in a hundred opens a page.</summary>
sealed class ReportPage
{
    readonly List<string> rows = [.. Enumerable.Range(0, 4000).Select(row => $"sales row {row}")];

    public static int Open(ReportScheduler scheduler, int id)
    {
        if (id % 100 != 0)
            return 0;
        var page = new ReportPage();
        scheduler.DayEnded += page.Reset; // leak: reports
        if (!Leak.In("reports"))
            scheduler.DayEnded -= page.Reset;
        return page.rows.Count;
    }

    void Reset() => rows.Clear();
}

sealed class PriceFeed
{
    readonly Subject<double> prices = new();

    public IObservable<double> Prices => prices;

    public void Publish(double price) => prices.OnNext(price);
}

sealed class QuoteTicker
{
    readonly double[] recent = new double[100];

    public static double Quote(PriceFeed feed, int id)
    {
        var ticker = new QuoteTicker();
        IDisposable subscription = feed.Prices.Where(price => price > 0).Subscribe(ticker.Add); // leak: quotes
        if (id % 100 == 0)
            feed.Publish(id);
        if (!Leak.In("quotes"))
            subscription.Dispose();
        return ticker.recent[0];
    }

    void Add(double price) => recent[0] = price;
}

sealed class Download
{
    public byte[] Chunk { get; } = new byte[2000];

    public void Abort() => Array.Clear(Chunk);
}

sealed class DownloadService(IHostApplicationLifetime lifetime)
{
    public int Send(int id)
    {
        var download = new Download();
        CancellationTokenRegistration registration = lifetime.ApplicationStopping.Register(download.Abort); // leak: downloads
        if (!Leak.In("downloads"))
            registration.Dispose();
        return id + download.Chunk.Length;
    }
}

/// <summary>What leaks here is all the framework's: linked token sources.</summary>
sealed class SupplierGateway
{
    readonly CancellationTokenSource disconnected = new();

    public int Ask(int id) => Enumerable.Range(0, 8).Count(supplier => HasStock(id + supplier));

    bool HasStock(int item)
    {
        var call = CancellationTokenSource.CreateLinkedTokenSource(disconnected.Token); // leak: suppliers
        bool answer = !call.IsCancellationRequested && item % 2 == 0;
        if (!Leak.In("suppliers"))
            call.Dispose();
        return answer;
    }
}

sealed class Heartbeat
{
    readonly byte[] packet = new byte[1000];

    public static int Connect(int id)
    {
        var heartbeat = new Heartbeat();
        var timer = new Timer(heartbeat.Beat, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1)); // leak: heartbeats
        heartbeat.Timer = timer;
        if (!Leak.In("heartbeats"))
            timer.Dispose();
        return id;
    }

    Timer? Timer { get; set; }

    void Beat(object? state) => packet[0]++;
}
