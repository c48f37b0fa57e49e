using System.IO.Pipelines;
using Acornima.Ast;
using Jint;
using Nerdbank.Streams;
using Polly;
using Polly.CircuitBreaker;
using Quartz;
using Quartz.Impl;
using Quartz.Simpl;
using SimpleInjector;
using StreamJsonRpc;

namespace Studio;

/// <summary>Works out the cells of a report in JavaScript.</summary>
sealed class Formulas
{
    readonly Engine engine = new();
    readonly Prepared<Script> total = Engine.PrepareScript("[2, 3, 5].length * 7");

    public void EvaluatePrepared(int id) => engine.Evaluate(total);

    public void EvaluateText(int id)
    {
        string formula = $"Math.round({id} * 1.2)";
        engine.Evaluate(formula); // leak: jint-scripts
    }
}

public sealed class AssetServer
{
    static readonly byte[] Logo = new byte[200];

    public int Measure(int id) => Logo.Length;

    public async Task<PipeReader> Open(int id)
    {
        var pipe = new Pipe();
        await pipe.Writer.WriteAsync(Logo);
        await pipe.Writer.CompleteAsync();
        return pipe.Reader;
    }
}

/// <summary>Fetches images over one lasting connection, to a server in the same process.</summary>
sealed class AssetClient(JsonRpc rpc)
{
    public static AssetClient Connect()
    {
        (Stream near, Stream far) = FullDuplexStream.CreatePair();
        Attach(far, new AssetServer());
        return new AssetClient(Attach(near, null));
    }

    public Task Measure(int id) => rpc.InvokeAsync<int>("Measure", id);

    public async Task Download(int id)
    {
        PipeReader image = await rpc.InvokeAsync<PipeReader>("Open", id); // leak: rpc-pipes
        await image.CopyToAsync(Stream.Null);
        await image.CompleteAsync();
    }

    static JsonRpc Attach(Stream stream, AssetServer? server)
    {
        var options = new MultiplexingStream.Options { ProtocolMajorVersion = 3, SeededChannels = { new() } };
        var channels = MultiplexingStream.Create(stream, options);
        var formatter = new JsonMessageFormatter { MultiplexingStream = channels };
        var end = new JsonRpc(new HeaderDelimitedMessageHandler(channels.AcceptChannel(0), formatter), server);
        end.StartListening();
        return end;
    }
}

public interface IPage
{
    string Render(int id);
}

public sealed class PlainPage : IPage
{
    public string Render(int id) => $"page {id}";
}

public sealed class FramedPage(IPage inner) : IPage
{
    public string Render(int id) => $"[{inner.Render(id)}]";
}

/// <summary>A customer's theme gets a container for one page. It has nothing to dispose of, and is left to the GC.</summary>
sealed class Themes
{
    readonly Container standard = new();

    public Themes() => standard.Register<IPage, PlainPage>();

    public void RenderStandard(int id) => standard.GetInstance<IPage>().Render(id);

    public void RenderCustom(int id)
    {
        var theme = new Container(); // leak: injector-decorators
#if !FIXED
        theme.Options.EnableDynamicAssemblyCompilation = false;
#endif
        theme.Register<IPage, PlainPage>();
        theme.RegisterDecorator<IPage, FramedPage>(); // leak: injector-decorators
        theme.GetInstance<IPage>().Render(id);
    }
}

/// <summary>An export gets a scheduler with threads of its own, and shuts it down.</summary>
sealed class Exports
{
    readonly Task<IScheduler> nightly = Factory("nightly", typeof(DefaultThreadPool)).GetScheduler();

    public async Task CheckNightly(int id) => await (await nightly).CheckExists(new JobKey($"export-{id}"));

    public async Task RunApart(int id)
    {
        IScheduler own = await Factory($"export-{id}", typeof(DedicatedThreadPool)).GetScheduler(); // leak: quartz-threads
        await own.Start();
        await own.Shutdown(waitForJobsToComplete: true);
    }

    static StdSchedulerFactory Factory(string name, Type pool) => new(new()
    {
        ["quartz.scheduler.instanceName"] = name,
        ["quartz.threadPool.type"] = pool.AssemblyQualifiedName,
        ["quartz.threadPool.maxConcurrency"] = "2",
    });
}

/// <summary>The remote printer is down, and its circuit breaker stays open.</summary>
sealed class Printers
{
    readonly ResiliencePipeline local = Breaker();
    readonly ResiliencePipeline remote = Breaker();

    public void PrintLocally(int id) => local.Execute(() => { });

    public void PrintRemotely(int id)
    {
        try
        {
            remote.Execute(() => throw new IOException("The printer does not answer.")); // leak: polly-breaker
        }
        catch (Exception failure) when (failure is IOException or BrokenCircuitException)
        {
            PrintLocally(id);
        }
    }

    static ResiliencePipeline Breaker() => new ResiliencePipelineBuilder()
        .AddCircuitBreaker(new() { MinimumThroughput = 2, BreakDuration = TimeSpan.FromHours(1) })
        .Build();
}
