// Sends couriers on their rounds.
using Dispatch;

using var clock = new CourierClock();
using var depots = new DepotSettings();
var notices = new Notices();

return await Workload.Run(args, new()
{
    ["rx-generate"] = Feature.Of(3000, clock.Tick, clock.CountStops),
    ["crypto-factories"] = Feature.Of(15, Receipts.SignApart, Receipts.Sign),
    ["service-providers"] = Feature.Of(10_000, Tariffs.PriceAndForget, Tariffs.Price),
    ["handlebars"] = Feature.Of(500, notices.RenderCustom, notices.RenderStandard),
    ["json-settings"] = Feature.Of(500, depots.ReadWatching, depots.Read),
});
