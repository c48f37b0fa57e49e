// What the container is charged for besides the process's own memory.
using System.Diagnostics;
using System.IO.MemoryMappedFiles;
using static Memory.Program;

namespace Memory;

static class Container
{
    const int StepBytes = 48 << 20;

    static readonly List<object> kept = [];

    // The file has no name, so it goes with the process.
    static FileStream WriteFile(string folder)
    {
        string path = Path.Combine(folder, $"archive-{Environment.ProcessId}.dat");
        var file = File.Create(path);
        File.Delete(path);
        var block = new byte[64 << 10];
        Repeat(StepBytes / block.Length, () => file.Write(block));
        kept.Add(file);
        return file;
    }

    public static void PageCache() => WriteFile(Path.GetTempPath());

    public static void Tmpfs() => WriteFile(Mended ? Path.GetTempPath() : "/dev/shm");

    static void Map(string folder)
    {
        const MemoryMappedFileAccess access = MemoryMappedFileAccess.Read;
        using var file = MemoryMappedFile.CreateFromFile(WriteFile(folder), null, 0, access, HandleInheritability.None, false);
        var view = file.CreateViewAccessor(0, 0, access);
        for (int at = 0; at < StepBytes; at += 4096)
            view.ReadByte(at);
        if (Mended)
            view.Dispose();
        else
            kept.Add(view);
    }

    public static void MappedFile() => Map(Path.GetTempPath());

    public static void SharedMemory() => Map("/dev/shm");

    // A child ends when its input does, with us at the latest.
    public static void Children()
    {
        var child = Process.Start(new ProcessStartInfo(Environment.ProcessPath, [typeof(Program).Assembly.Location, "child"])
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
        });
        child.StandardOutput.ReadLine();
        if (Mended)
        {
            child.StandardInput.Close();
            child.WaitForExit();
        }
        else
            kept.Add(child);
    }

    public static void Child() => Native.Touched(StepBytes);
}
