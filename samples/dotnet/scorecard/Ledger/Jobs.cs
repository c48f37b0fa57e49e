using System.Linq.Dynamic.Core;
using Autofac;
using NLog;
using NLog.Config;
using NLog.Targets;
using Npgsql;

namespace Ledger;

public sealed record Payment(int Id, decimal Amount, string Currency, string Reference);

sealed record Bank(string Code)
{
    public ILifetimeScope? Services { get; set; }
}

sealed class Booking(Bank bank)
{
    public string Post(int id) => $"{bank.Code}/{id}";
}

sealed class BatchRunner
{
    readonly IContainer container = Build();

    public void Run(int id)
    {
        using ILifetimeScope scope = container.BeginLifetimeScope();
        scope.Resolve<Booking>().Post(id);
    }

    public void RunForBank(int id)
    {
        var bank = new Bank($"bank-{id % 20}");
        using ILifetimeScope scope = container.BeginLifetimeScope(batch => batch.RegisterInstance(bank)); // leak: autofac-scopes
        bank.Services = scope;
        scope.Resolve<Booking>().Post(id);
    }

    static IContainer Build()
    {
        var builder = new ContainerBuilder();
        builder.RegisterInstance(new Bank("house"));
        builder.RegisterType<Booking>().InstancePerLifetimeScope();
        return builder.Build();
    }
}

/// <summary>Parses the rules that a bank sends as text.</summary>
sealed class FraudRules
{
    readonly IQueryable<Payment> payments = new[] { new Payment(1, 20, "EUR", "rent") }.AsQueryable();

#if FIXED
    // The mended cache forgets a constant after ten minutes, which is longer than a run.
    readonly ParsingConfig parsing = new()
    {
        ConstantExpressionCacheConfig = new()
        {
            TimeToLive = TimeSpan.FromMilliseconds(5),
            CleanupFrequency = TimeSpan.FromMilliseconds(5),
        },
    };
#else
    readonly ParsingConfig parsing = new();
#endif

    public void CheckCurrency(int id) => payments.Where(parsing, "Currency == \"EUR\" && Amount > 100");

    public void CheckAgainstLimit(int id)
    {
        string rule = $"Amount > {id}.5 && Id != {id + 1_000_000} && Reference != \"standing order {id:D100}\"";
        payments.Where(parsing, rule); // leak: dynamic-linq
    }
}

sealed class Journal
{
    readonly LogFactory logs = new();

    public Journal()
    {
        var configuration = new LoggingConfiguration(logs);
        configuration.AddRuleForAllLevels(new NullTarget("nowhere") { FormatMessage = true });
        logs.Configuration = configuration;
    }

    public void Write(int id) => logs.GetLogger("Ledger").Info("booked {Id}", id);

    public void WriteForBatch(int id)
    {
        logs.GetLogger($"Ledger.Batch.{id:D40}").Info("closed"); // leak: nlog-loggers
        if (id % 500 != 499)
            return;
        GC.Collect(0);
#if FIXED
        logs.ReconfigExistingLoggers(purgeObsoleteLoggers: true);
#else
        logs.ReconfigExistingLoggers();
#endif
    }
}

/// <summary>Prepares commands. It opens no connection, so it needs no server.</summary>
sealed class Archive
{
    readonly NpgsqlDataSource house = NpgsqlDataSource.Create("Host=127.0.0.1;Database=house");

    public async Task Prepare(int id)
    {
        await using NpgsqlCommand command = house.CreateCommand($"SELECT * FROM payments WHERE id = {id}");
    }

    public async Task PrepareForBank(int id)
    {
        await using var source = NpgsqlDataSource.Create($"Host=127.0.0.1;Database=bank{id % 20}"); // leak: npgsql-sources
        await using NpgsqlCommand command = source.CreateCommand("SELECT * FROM payments");
    }
}
