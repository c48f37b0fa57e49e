// Renders reports for customers. Its leaks were chosen after the leak finder's tuning, and scored once.
using Studio;

var formulas = new Formulas();
var assets = AssetClient.Connect();
var themes = new Themes();
var exports = new Exports();
var printers = new Printers();

return await Workload.Run(args, new()
{
    ["jint-scripts"] = Feature.Of(1500, formulas.EvaluateText, formulas.EvaluatePrepared),
    ["rpc-pipes"] = new(150, assets.Download, assets.Measure),
    ["injector-decorators"] = Feature.Of(40, themes.RenderCustom, themes.RenderStandard),
    ["quartz-threads"] = new(15, exports.RunApart, exports.CheckNightly),
    ["polly-breaker"] = Feature.Of(1000, printers.PrintRemotely, printers.PrintLocally),
});
