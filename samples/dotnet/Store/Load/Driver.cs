namespace Store;

/// <summary>
/// Reads a number from each line of input, sends that many requests and prints "done". Each round has its own
/// number of clients, and each client reconnects now and then. Between rounds the clients go on slowly, so that a
/// dump finds requests in flight; those requests count towards the next round. A third of all go to `focus`.
/// </summary>
sealed class Driver(Uri service, string? focus)
{
    const int MostClients = 32;

    static readonly string[] Pages = [.. Routes.Pages.Keys], Features = [.. Routes.Features.Keys];

    readonly Dictionary<string, int> nextId = [];
    int sent, answered;
    volatile int clients, roundEnd, slowEnd;

    public async Task Run()
    {
        Task[] running = [.. Enumerable.Range(0, MostClients).Select(RunClient)];
        while (await Task.Run(Console.ReadLine) is string line)
        {
            int count = int.Parse(line);
            clients = Random.Shared.Next(2, MostClients + 1);
            roundEnd += count;
            slowEnd = roundEnd + count / 2;
            while (Volatile.Read(ref answered) < roundEnd)
                await await Task.WhenAny([.. running, Task.Delay(20)]);
            Console.WriteLine($"done requests={roundEnd} clients={clients}");
        }
    }

    async Task RunClient(int number)
    {
        while (true)
        {
            using var connection = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = service };
            for (int left = Random.Shared.Next(1, 60); left > 0 && number < clients; left--)
            {
                if (sent >= roundEnd)
                    await Task.Delay(Random.Shared.Next(50, 250));
                if (NextPath() is string path)
                {
                    await connection.GetByteArrayAsync(path);
                    Interlocked.Increment(ref answered);
                }
            }
            while (number >= clients)
            {
                connection.Dispose();
                await Task.Delay(200);
            }
        }
    }

    string? NextPath()
    {
        lock (nextId)
        {
            if (sent >= slowEnd)
                return null;
            int turn = sent / 3;
            string route = (sent++ % 3) switch
            {
                0 => Pages[Random.Shared.Next(Pages.Length)],
                1 when focus != null => focus,
                _ => Features[turn % Features.Length],
            };
            int id = nextId.GetValueOrDefault(route);
            nextId[route] = id + 1;
            return $"/{route}/{id}";
        }
    }
}
