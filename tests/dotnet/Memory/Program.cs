// Memory CASE [mended]: does one step of a case, prints "ready", and does another for each line that it reads.
// With "mended" the case follows the advice that gcdump gives for it.
namespace Memory;

static class Program
{
    public static bool Mended;
    public static int Step;

    static readonly Dictionary<string, Action> cases = new()
    {
        ["healthy"] = Managed.Healthy,
        ["live"] = Managed.Live,
        ["young-garbage"] = Managed.YoungGarbage,
        ["large-garbage"] = Managed.LargeGarbage,
        ["old-garbage"] = Managed.OldGarbage,
        ["peaks"] = Managed.Peaks,
        ["large-holes"] = Managed.LargeHoles,
        ["pins"] = Managed.Pins,
        ["weak-handles"] = Managed.WeakHandles,
        ["threads"] = Runtime.Threads,
        ["expressions"] = Runtime.Expressions,
        ["assemblies"] = Runtime.Assemblies,
        ["unloaded"] = Runtime.Unloaded,
        ["lost-blocks"] = Native.LostBlocks,
        ["retention"] = Native.Retention,
        ["retention-with-logs"] = Native.RetentionWithLogs,
        ["level-retention"] = Native.LevelRetention,
        ["compressors"] = Native.Compressors,
        ["undisposed"] = Native.Undisposed,
        ["connections"] = Native.Connections,
        ["statements"] = Native.Statements,
        ["lost-connections"] = Native.LostConnections,
        ["unclosed-streams"] = Native.UnclosedStreams,
        ["shared-memory"] = Container.SharedMemory,
        ["mapped-file"] = Container.MappedFile,
        ["page-cache"] = Container.PageCache,
        ["tmpfs"] = Container.Tmpfs,
        ["children"] = Container.Children,
        ["child"] = Container.Child,
    };

    static void Main(string[] arguments)
    {
        Mended = arguments is [_, "mended"];
        do
        {
            Step++;
            cases[arguments[0]]();
            Console.WriteLine("ready");
        } while (Console.ReadLine() != null);
    }

    public static void Repeat(int times, Action work)
    {
        for (int i = 0; i < times; i++)
            work();
    }
}
