namespace Store;

/// <summary>Each route is GET /NAME/ID. The driver counts ID up from 0 for each name.</summary>
static class Routes
{
    /// <summary>The shop's everyday traffic, which never leaks.</summary>
    public static readonly Dictionary<string, Delegate> Pages = new()
    {
        ["products"] = (int id, ProductPages pages) => pages.Show(id),
        ["categories"] = (int id, ProductPages pages) => pages.List(id),
        ["checkout"] = (int id, PaymentClient payments) => payments.Charge(id),
        ["payments"] = (int id) => new { Order = id, Approved = true },
        ["notifications"] = (int id) => Task.Delay(20 + id % 5 * 20),
    };

    public static readonly Dictionary<string, Delegate> Features = new()
    {
        ["dashboards"] = (int id, Catalog catalog) => DashboardWidget.Show(catalog, id),
        ["taxes"] = (int id, TaxCalculator taxes) => taxes.For(id),
        ["reports"] = (int id, ReportScheduler scheduler) => ReportPage.Open(scheduler, id),
        ["quotes"] = (int id, PriceFeed feed) => QuoteTicker.Quote(feed, id),
        ["downloads"] = (int id, DownloadService downloads) => downloads.Send(id),
        ["suppliers"] = (int id, SupplierGateway gateway) => gateway.Ask(id),
        ["heartbeats"] = (int id) => Heartbeat.Connect(id),

        ["audit"] = (int id) => AuditTrail.Record(id),
        ["carts"] = (int id, CartStore carts) => carts.Visit(id),
        ["latencies"] = (int id, LatencyLog log) => log.Record(id),
        ["outbox"] = (int id, Outbox outbox) => outbox.Post(id),
        ["stock"] = (int id, StockLookup stock) => stock.Describe(id),
        ["validators"] = (int id) => OrderValidator.Check(id),
        ["coupons"] = (int id) => Coupons.Redeem(id),

        ["invoices"] = (int id, Billing billing) => billing.Invoice(id),
        ["exports"] = (int id, ExportService exports) => exports.Export(id),
        ["page-views"] = (int id) => PageViews.Count(id),
        ["imports"] = (int id, PriceImporter importer) => importer.Import(id),
        ["search"] = (int id, ProductSearch search) => search.Find(id),
        ["shipments"] = (int id, ShipmentTracker tracker) => tracker.Track(id),

        ["reservations"] = (int id, Warehouse warehouse) => warehouse.Accept(id),
        ["uploads"] = (int id, UploadService uploads) => uploads.Receive(id),
        ["rates"] = (int id, RateRefresher rates) => rates.Refresh(id),
        ["printers"] = (int id) => PrinterPoller.Print(id),
        ["receipts"] = (int id) => ReceiptFormatter.Format(id),

        ["feeds"] = (int id) => FeedWriter.Write(id),
        ["plugins"] = (int id) => PluginHost.Reload(id),
        ["labels"] = (int id) => LabelFile.Print(id),
        ["barcodes"] = (int id) => BarcodeCallback.Decode(id),
        ["thumbnails"] = (int id, Gallery gallery) => gallery.Show(id),
        ["scans"] = (int id) => Scanner.Scan(id),

        ["refunds"] = (int id, RefundGateway gateway) => gateway.Refund(id),
        ["timelines"] = (int id, OrderTimeline timeline) => timeline.Publish(id),
        ["baskets"] = (int id) => BasketGauge.Observe(id),
        ["themes"] = (int id, IConfiguration configuration) => ThemeRenderer.Render(configuration, id),
        ["chats"] = (int id, ChatRoom room) => room.Join(id),
        ["versions"] = (int id, CatalogEditor editor) => editor.Edit(id),
        ["shipping"] = (int id) => ShippingRates.Quote(id),
        ["indexes"] = (int id) => SearchIndexJob.Schedule(id),
    };
}
