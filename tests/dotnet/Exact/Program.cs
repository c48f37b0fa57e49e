// Sets up the scenes that its arguments name, prints "ready", and ends with its input. The line "crash" ends it
// with a fault in native code.
namespace Exact;

internal static class Program
{
    private static void Main(string[] scenes)
    {
        foreach (string scene in scenes)
        {
            // On a thread that ends, so that no stale word on a stack holds what the scene made.
            Start(() => SetUp(scene)).Join();
        }
        if (scenes.Contains("deep"))
            Frames.Descend(3_000, Serve);
        else
            Serve();
    }

    private static void SetUp(string scene)
    {
        switch (scene)
        {
        case "states": States.Plant(); break;
        case "frames": Frames.Start(); break;
        case "tailcalls": Frames.StartTailCalls(); break;
        case "plugins": Plugins.Start(); break;
        case "interop": Interop.Plant(); break;
        case "wide": Names.LoadWideAssembly(); break;
        case "reload": Names.HotReload(); break;
        case "strings": States.PlantLongStrings(); break;
        case "collect": Collect(); break;
        case "deep": break;
        default: throw new ArgumentException(scene);
        }
    }

    private static void Serve()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() is { } line)
            if (line == "crash")
                strlen(8);
    }

    [System.Runtime.InteropServices.DllImport("libc")]
    private static extern nint strlen(nint text);

    public static Thread Start(ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true };
        thread.Start();
        return thread;
    }

    // Unloading takes several rounds.
    public static void Collect()
    {
        for (int i = 0; i < 5; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    public static T[] Many<T>(int count, Func<int, T> make) => Enumerable.Range(0, count).Select(make).ToArray();
}
