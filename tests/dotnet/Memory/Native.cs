// What malloc holds.
using System.IO.Compression;
using System.Runtime.InteropServices;
using static Memory.Program;

namespace Memory;

sealed class Database(nint pointer) : IDisposable
{
    public readonly nint Pointer = pointer;

    public void Dispose() => Native.sqlite3_close_v2(Pointer);
}

sealed record Query(nint Pointer);

static unsafe class Native
{
    const string Sqlite = "libsqlite3.so.0";

    [DllImport(Sqlite)] static extern int sqlite3_open(string path, out nint database);
    [DllImport(Sqlite)] public static extern int sqlite3_close_v2(nint database);
    [DllImport(Sqlite)] static extern int sqlite3_exec(nint database, string text, nint a, nint b, nint c);
    [DllImport(Sqlite)] static extern int sqlite3_prepare_v2(nint database, string text, int size, out nint query, nint rest);

    [DllImport("libc")] static extern int malloc_trim(nint pad);
    [DllImport("libc")] static extern nint fmemopen(nint buffer, nint size, string mode);
    [DllImport("libc")] static extern nint fwrite(byte[] bytes, nint size, nint count, nint stream);
    [DllImport("libc")] static extern int fclose(nint stream);

    static readonly List<object> kept = [];
    static readonly List<nint> sessions = [];
    static readonly byte[] noise = System.Security.Cryptography.RandomNumberGenerator.GetBytes(16_000);
    static readonly SemaphoreSlim finished = new(0);
    static Database shared;

    public static nint Touched(int size)
    {
        nint block = Marshal.AllocHGlobal(size);
        new Span<byte>((void*)block, size).Fill(3);
        return block;
    }

    static void Drop(nint block)
    {
        if (Mended)
            Marshal.FreeHGlobal(block);
    }

    public static void LostBlocks()
    {
        Repeat(1000, () => Drop(Touched(12_000)));
        Repeat(16, () => Drop(Touched(512 << 10)));
        Repeat(5000, () => Drop(Marshal.StringToHGlobalUni("a label that nobody frees")));
    }

    // A new thread gets an arena of its own, and a small block that stays keeps the arena from shrinking.
    static void Burst(Action afterwards)
    {
        new Thread(() =>
        {
            var pages = new List<nint>();
            Repeat(400, () => pages.Add(Touched(64_000)));
            sessions.Add(pages[^1]);
            pages.SkipLast(1).ToList().ForEach(Marshal.FreeHGlobal);
            if (Mended)
                malloc_trim(0);
            afterwards();
            finished.Release();
            Thread.Sleep(-1);
        }) { IsBackground = true }.Start();
        finished.Wait();
    }

    public static void Retention() => Repeat(2, () => Burst(() => { }));

    public static void RetentionWithLogs() => Repeat(2, () => Burst(() => kept.Add(File.Create(Path.GetTempFileName()))));

    public static void LevelRetention() => Repeat(Step == 1 ? 4 : 0, () => Burst(() => { }));

    // The C library lists its open streams.
    public static void UnclosedStreams() => Repeat(500, () =>
    {
        nint stream = fmemopen(0, noise.Length, "w");
        fwrite(noise, 1, noise.Length, stream);
        if (Mended)
            fclose(stream);
    });

    static Stream Used(Stream compressor)
    {
        compressor.Write(noise);
        compressor.Flush();
        return compressor;
    }

    static void Keep(IDisposable owner)
    {
        if (Mended)
            owner.Dispose();
        else
            kept.Add(owner);
    }

    public static void Compressors()
    {
        Repeat(60, () => Keep(Used(new GZipStream(Stream.Null, CompressionLevel.Optimal))));
        Repeat(8, () => Keep(Used(new BrotliStream(Stream.Null, CompressionLevel.Optimal))));
    }

    public static void Undisposed() => Repeat(200, () =>
    {
        var compressor = Used(new GZipStream(Stream.Null, CompressionLevel.Optimal));
        if (Mended)
            compressor.Dispose();
    });

    static nint Open()
    {
        sqlite3_open(":memory:", out nint database);
        sqlite3_exec(database, "create table photo(id integer primary key, data)", 0, 0, 0);
        Repeat(50, () => sqlite3_exec(database, "insert into photo(data) values (randomblob(20000))", 0, 0, 0));
        return database;
    }

    public static void Connections() => Repeat(12, () => Keep(new Database(Open())));

    public static void LostConnections() => Repeat(12, () => Open());

    public static void Statements() => Repeat(4000, () =>
    {
        shared ??= new Database(Open());
        sqlite3_prepare_v2(shared.Pointer, $"select data from photo where id < {kept.Count} order by data", -1, out nint query, 0);
        kept.Add(new Query(query));
    });
}
