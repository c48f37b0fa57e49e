// What the GC keeps.
using System.Buffers;
using System.Runtime.InteropServices;
using static Memory.Program;

namespace Memory;

sealed class Ticket
{
    public readonly byte[] Body = new byte[400];
}

sealed class Receiver
{
    public MemoryHandle Window = GC.AllocateArray<byte>(128, pinned: Mended).AsMemory().Pin();
}

static class Managed
{
    static readonly List<Ticket> tickets = [], catalog = [];
    static readonly List<Receiver> receivers = [];
    static readonly List<byte[]> keyFrames = [];
    static object latest;

    public static void Healthy()
    {
        Repeat(50_000, () => latest = new Ticket());
        Repeat(200, () => Marshal.FreeHGlobal(Native.Touched(50_000)));
    }

    public static void Live() => Repeat(10_000, () => tickets.Add(new Ticket()));

    // It grows only under a large budget for gen0.
    public static void YoungGarbage() => Repeat(160_000, () => latest = new Ticket());

    public static void LargeGarbage()
    {
        Stream upload = Mended ? Stream.Null : new MemoryStream();
        var chunk = new byte[32 << 10];
        Repeat(32 * 60 * Step, () => upload.Write(chunk));
        (upload as MemoryStream)?.ToArray();
    }

    static void Queue(int count)
    {
        Repeat(count, () => tickets.Add(new Ticket()));
        Repeat(2, () => GC.Collect(1));
        tickets.Clear();
    }

    // Tickets wait long enough to grow old, unless they are handled as they come. A large catalog puts off the
    // next full collection.
    public static void OldGarbage()
    {
        if (Step == 1)
        {
            Repeat(500_000, () => catalog.Add(new Ticket()));
            tickets.Capacity = 50_000;
            Repeat(2, () => GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true));
        }
        if (Mended)
            Repeat(50_000, () => latest = new Ticket());
        else
            Queue(50_000);
    }

    public static void Peaks()
    {
        Queue(150_000 * Step);
        tickets.TrimExcess();
        GC.Collect(2, Mended ? GCCollectionMode.Aggressive : GCCollectionMode.Forced, blocking: true, compacting: true);
    }

    // The few frames that are kept lie spread among those that die.
    public static void LargeHoles()
    {
        var frames = new List<byte[]>();
        keyFrames.Clear();
        for (int i = 1; i <= 40 * Step; i++)
        {
            bool isKey = i % (5 * Step) == 0, isRented = Mended && !isKey;
            var frame = isRented ? ArrayPool<byte>.Shared.Rent(1 << 20) : new byte[1 << 20];
            Array.Fill(frame, (byte)1);
            if (isRented)
                ArrayPool<byte>.Shared.Return(frame);
            else
                (isKey ? keyFrames : frames).Add(frame);
        }
        frames.Clear();
        Repeat(2, GC.Collect);
    }

    public static void Pins()
    {
        var backlog = new List<Ticket>();
        Repeat(14 * Step, () =>
        {
            Repeat(7_000, () => backlog.Add(new Ticket()));
            receivers.Add(new Receiver());
        });
        backlog.Clear();
        backlog.TrimExcess();
        GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
    }

    public static void WeakHandles()
    {
        Repeat(1_000_000, () =>
        {
            var handle = GCHandle.Alloc(new object(), GCHandleType.Weak);
            if (Mended)
                handle.Free();
        });
        GC.Collect();
    }
}
