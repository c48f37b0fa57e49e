// A worker that books batches of payments.
using Ledger;

var batches = new BatchRunner();
var rules = new FraudRules();
var journal = new Journal();
var archive = new Archive();

return await Workload.Run(args, new()
{
    ["autofac-scopes"] = Feature.Of(150, batches.RunForBank, batches.Run),
    ["dynamic-linq"] = Feature.Of(400, rules.CheckAgainstLimit, rules.CheckCurrency),
    ["nlog-loggers"] = Feature.Of(4000, journal.WriteForBatch, journal.Write),
    ["npgsql-sources"] = new(200, archive.PrepareForBank, archive.Prepare),
});
