using System.Net;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.AspNetCore.SignalR;

namespace Gateway;

public sealed class DeviceHub : Hub
{
    public int Record(int reading) => reading;

    public async Task<int> RecordAll(IAsyncEnumerable<int> readings) => await readings.CountAsync();
}

/// <summary>The services that the gateway calls. Nothing leaks here.</summary>
sealed class Backend(WebApplication app) : IAsyncDisposable
{
    public Uri Http1 => new(app.Urls.First());
    public Uri Http2 => new(app.Urls.Last());
    public CancellationToken Stopping => app.Lifetime.ApplicationStopping;

    public static async Task<Backend> Start()
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(
            new WebApplicationOptions { ContentRootPath = AppContext.BaseDirectory });
        builder.Logging.ClearProviders();
        builder.Services.AddSignalR();
        builder.WebHost.ConfigureKestrel(kestrel =>
        {
            kestrel.Listen(IPAddress.Loopback, 0);
            kestrel.Listen(IPAddress.Loopback, 0, endpoint => endpoint.Protocols = HttpProtocols.Http2);
        });
        WebApplication app = builder.Build();
        app.MapHub<DeviceHub>("/devices");
        app.MapGet("/stock/{item}", context => context.Response.WriteAsync("12"));
        app.MapPost("/Prices/{method}", EchoGrpc);
        await app.StartAsync();
        return new Backend(app);
    }

    public ValueTask DisposeAsync() => app.DisposeAsync();

    static async Task EchoGrpc(HttpContext context)
    {
        context.Response.ContentType = "application/grpc";
        await context.Request.Body.CopyToAsync(context.Response.Body);
        context.Response.AppendTrailer("grpc-status", "0");
    }
}
