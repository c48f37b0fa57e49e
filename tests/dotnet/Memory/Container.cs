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

    public static void MappedFile()
    {
        var view = MemoryMappedFile.CreateFromFile(WriteFile(Path.GetTempPath()), null, 0,
            MemoryMappedFileAccess.Read, HandleInheritability.None, leaveOpen: true).CreateViewAccessor(0, 0, MemoryMappedFileAccess.Read);
        for (int at = 0; at < StepBytes; at += 4096)
            view.ReadByte(at);
        kept.Add(view);
    }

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
