/// <summary>A call that meets a library's leak, and a healthy one that uses the same library.</summary>
sealed record Feature(int CallsPerRound, Func<int, Task> Leaking, Func<int, Task> Healthy)
{
    public static Feature Of(int callsPerRound, Action<int> leaking, Action<int> healthy) =>
        new(callsPerRound, Finished(leaking), Finished(healthy));

    static Func<int, Task> Finished(Action<int> call) => id =>
    {
        call(id);
        return Task.CompletedTask;
    };
}

/// <summary>
/// Does a round of the named feature's work for each line of input, and prints a line after it. Three calls in four
/// are the healthy one, so that the library's busiest caller is not the one that leaks.
/// </summary>
static class Workload
{
    public static async Task<int> Run(string[] args, Dictionary<string, Feature> features)
    {
        if (args is not [var name] || !features.TryGetValue(name, out Feature? feature))
        {
            Console.Error.WriteLine("give one of: " + string.Join(' ', features.Keys));
            return 2;
        }
        Console.WriteLine("ready");
        for (int id = 0; Console.ReadLine() != null; Console.WriteLine("done"))
        {
            for (int end = id + feature.CallsPerRound; id < end; id++)
            {
                await feature.Leaking(id);
                for (int turn = 0; turn < 3; turn++)
                    await feature.Healthy(id);
            }
        }
        return 0;
    }
}
