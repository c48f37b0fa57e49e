// Heaps whose graph alone would mislead. Each line of input does one more round.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Facts;

public static class Extension
{
    static readonly Glossary Words = new();

    public static Action Handler() => () => Words.Reload();

    sealed class Glossary
    {
        readonly byte[] entries = new byte[100_000];

        public void Reload() => entries[0]++;
    }
}

public static class Host
{
    public static event Action? Reloading;

    // The host's event is all that keeps the extension loaded.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LoadExtension()
    {
        var context = new AssemblyLoadContext("extension", isCollectible: true);
        var own = context.LoadFromAssemblyPath(typeof(Host).Assembly.Location);
        Reloading += (Action)own.GetType("Facts.Extension")!.GetMethod("Handler")!.Invoke(null, null)!;
        Reloading?.Invoke();
        context.Unload();
    }

    static readonly Queue<byte[]> passing = new();

    // A small pinned array after each large one keeps the large-object heap from shrinking as they go.
    static void LeaveHoles()
    {
        for (int i = 0; round == 1 && i < 120; i++)
        {
            passing.Enqueue(new byte[2_000_000]);
            GCHandle.Alloc(new byte[86_000], GCHandleType.Pinned);
        }
        for (int i = 0; i < 40 && passing.Count > 0; i++)
            passing.Dequeue();
    }

    static void FillNativeMemory()
    {
        var ones = new byte[64_000];
        ones.AsSpan().Fill(1);
        for (int i = 0; i < 1000; i++)
            Marshal.Copy(ones, 0, Marshal.AllocHGlobal(ones.Length), ones.Length);
    }

    static int round;

    static void Main(string[] arguments)
    {
        Action work = arguments[0] switch { "extensions" => LoadExtension, "holes" => LeaveHoles, _ => FillNativeMemory };
        do
        {
            round++;
            work();
            GC.Collect();
            GC.WaitForPendingFinalizers();
            Console.WriteLine("ready");
        } while (Console.ReadLine() != null);
    }
}
