// Leaks in which a long-lived container gains objects and never gives them up.
using System.Collections.Concurrent;
using System.Threading.Channels;
using Microsoft.Extensions.DependencyInjection;

namespace Leaks;

sealed class Session(string id)
{
    public string Id { get; } = id;
    public byte[] Cart { get; } = new byte[1000];
}

sealed class StaticCollectionLeak : Scenario
{
    static readonly ConcurrentDictionary<string, Session> Sessions = new();

    public override void Serve(int request)
    {
        var session = new Session($"session-{request}");
        Sessions[session.Id] = session;
        if (Repaired)
            Sessions.TryRemove(session.Id, out _);
    }
}

sealed class UnitOfWork : IDisposable
{
    readonly byte[] changes = new byte[1000];

    public void Dispose() => Array.Clear(changes);
}

sealed class RootScopeLeak : Scenario
{
    static readonly ServiceProvider Services = new ServiceCollection().AddTransient<UnitOfWork>().BuildServiceProvider();

    public override void Serve(int request)
    {
        using IServiceScope scope = Services.CreateScope();
        (Repaired ? scope.ServiceProvider : Services).GetRequiredService<UnitOfWork>();
    }
}

sealed class AuditRecord
{
    public string Text { get; } = new('a', 500);
}

sealed class QueueLeak : Scenario
{
    static readonly ConcurrentQueue<AuditRecord> Pending = new();

    public override void Serve(int request)
    {
        Pending.Enqueue(new AuditRecord());
        if (Repaired)
            Pending.TryDequeue(out _);
    }
}

sealed class Email
{
    public string Body { get; } = new('e', 500);
}

sealed class ChannelLeak : Scenario
{
    static readonly Channel<Email> Outbox = Channel.CreateUnbounded<Email>();

    public override void Serve(int request)
    {
        Outbox.Writer.TryWrite(new Email());
        if (Repaired)
            Outbox.Reader.TryRead(out _);
    }
}
