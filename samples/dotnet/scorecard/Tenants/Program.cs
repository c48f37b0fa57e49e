// Runs jobs for many tenants, each with settings, services and a host of its own.
using Microsoft.Extensions.Configuration;
using Tenants;

IConfigurationRoot settings = new ConfigurationBuilder()
    .AddInMemoryCollection(new Dictionary<string, string?> { ["Plan"] = "basic", ["Seats"] = "5" })
    .Build();
var quotas = new Quotas(settings);
var overlays = new Overlays(settings);
var sessions = new Sessions(settings);
var directory = new TenantDirectory();
var migrations = new Migrations();

return await Workload.Run(args, new()
{
    ["options-monitor"] = Feature.Of(300, quotas.Watch, quotas.Read),
    ["chained-config"] = Feature.Of(800, overlays.Inherit, overlays.StandAlone),
    ["change-token"] = Feature.Of(2, sessions.ServeAcrossReload, sessions.Serve),
    ["cache-throws"] = new(1, directory.Submit, directory.SubmitKnown),
    ["host-lifetime"] = new(60, migrations.RunInHost, migrations.Check),
});
