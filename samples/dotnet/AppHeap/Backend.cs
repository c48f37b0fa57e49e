using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace App;

/// <summary>Requests that wait, four async methods deep, for a reply or a lock that never comes.</summary>
internal static class Backend
{
    private const int MethodsPerRequest = 4;

    private static readonly Dictionary<int, TaskCompletionSource<string>> Replies = new();
    private static readonly SemaphoreSlim Connections = new(0);

    public static void Hang(int methods)
    {
        for (int id = 0; id < methods / MethodsPerRequest; id++)
            _ = id % 3 == 0 ? HandlePost(id) : HandleGet(id);
    }

    private static async Task HandleGet(int id) => await Authorize(id);

    private static async Task HandlePost(int id) => await Authorize(id);

    private static async Task<string> Authorize(int id) => await Load(id);

    private static async Task<string> Load(int id) => await (id % 5 == 0 ? Connect() : Send(id));

    private static async Task<string> Send(int id) => await (Replies[id] = new()).Task;

    private static async Task<string> Connect()
    {
        await Connections.WaitAsync();
        return "connected";
    }
}
