// A gateway between devices and the services behind it. It hosts those services too, on loopback.
using Gateway;

await using Backend backend = await Backend.Start();
CancellationToken stopping = backend.Stopping;
await using TelemetryUplink uplink = await TelemetryUplink.Connect(backend.Http1);
using var prices = new PriceClient(backend.Http2);
using var inventory = new InventoryClient(backend.Http1);
var tokens = new TokenIssuer();

return await Workload.Run(args, new()
{
    ["signalr-upload"] = new(800, uplink.UploadReadings, uplink.SendReading),
    ["grpc-retry"] = new(300, id => prices.Quote(id, stopping), prices.Ping),
    ["rest-retry"] = new(1500, inventory.Count, inventory.Probe),
    ["jwt-keys"] = Feature.Of(800, id => tokens.ForDevice(id), id => tokens.ForOperator(id)),
});
