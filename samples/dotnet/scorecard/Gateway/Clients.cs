using System.Security.Cryptography;
using Grpc.Core;
using Grpc.Net.Client;
using Grpc.Net.Client.Configuration;
using Microsoft.AspNetCore.SignalR.Client;
using Microsoft.IdentityModel.JsonWebTokens;
using Microsoft.IdentityModel.Tokens;
using Microsoft.Rest;

namespace Gateway;

sealed class TelemetryUplink(HubConnection hub) : IAsyncDisposable
{
    public static async Task<TelemetryUplink> Connect(Uri backend)
    {
        HubConnection hub = new HubConnectionBuilder().WithUrl(new Uri(backend, "/devices")).Build();
        await hub.StartAsync();
        return new TelemetryUplink(hub);
    }

    public async Task SendReading(int reading) => await hub.InvokeAsync<int>("Record", reading);

    public async Task UploadReadings(int first)
    {
        IAsyncEnumerable<int> readings = AsyncEnumerable.Range(first, 2);
        await hub.InvokeAsync<int>("RecordAll", readings); // leak: signalr-upload
    }

    public ValueTask DisposeAsync() => hub.DisposeAsync();
}

sealed class PriceClient(Uri backend) : IDisposable
{
    static readonly Marshaller<byte[]> Bytes = Marshallers.Create(bytes => bytes, bytes => bytes);
    static readonly Method<byte[], byte[]> QuoteMethod = new(MethodType.Unary, "Prices", "Quote", Bytes, Bytes);
    static readonly Method<byte[], byte[]> PingMethod = new(MethodType.Unary, "Prices", "Ping", Bytes, Bytes);

    static readonly RetryPolicy Retries = new()
    {
        MaxAttempts = 3,
        InitialBackoff = TimeSpan.FromSeconds(1),
        MaxBackoff = TimeSpan.FromSeconds(5),
        BackoffMultiplier = 2,
        RetryableStatusCodes = { StatusCode.Unavailable },
    };

    readonly GrpcChannel channel = GrpcChannel.ForAddress(backend, new GrpcChannelOptions
    {
        HttpHandler = new SocketsHttpHandler { UseProxy = false },
        ServiceConfig = new() { MethodConfigs = { new() { Names = { MethodName.Default }, RetryPolicy = Retries } } },
    });

    public async Task Ping(int id) =>
        await channel.CreateCallInvoker().AsyncUnaryCall(PingMethod, null, default, BitConverter.GetBytes(id));

    public async Task Quote(int item, CancellationToken stopping)
    {
        var options = new CallOptions(cancellationToken: stopping);
        await channel.CreateCallInvoker().AsyncUnaryCall(QuoteMethod, null, options, BitConverter.GetBytes(item)); // leak: grpc-retry
    }

    public void Dispose() => channel.Dispose();
}

/// <summary>Built as AutoRest generates its clients.</summary>
sealed class InventoryClient(Uri backend) : ServiceClient<InventoryClient>(new HttpClientHandler { UseProxy = false })
{
    readonly HttpClient plain = new(new SocketsHttpHandler { UseProxy = false });

    public async Task Probe(int item) => await plain.GetStringAsync(new Uri(backend, $"/stock/{item}"));

    public async Task Count(int item)
    {
        var address = new Uri(backend, $"/stock/{item}");
        await HttpClient.GetStringAsync(address); // leak: rest-retry
    }
}

sealed class TokenIssuer
{
    static readonly byte[] Secret = RandomNumberGenerator.GetBytes(32);

    readonly JsonWebTokenHandler handler = new();
    readonly SigningCredentials operators = new(new SymmetricSecurityKey(Secret), SecurityAlgorithms.HmacSha256);

    public string ForOperator(int id) => handler.CreateToken($$"""{"sub":"operator-{{id}}"}""", operators);

    public string ForDevice(int id)
    {
        var devices = new SigningCredentials(new SymmetricSecurityKey(Secret), SecurityAlgorithms.HmacSha256); // leak: jwt-keys
        return handler.CreateToken($$"""{"sub":"device-{{id}}"}""", devices); // leak: jwt-keys
    }
}
