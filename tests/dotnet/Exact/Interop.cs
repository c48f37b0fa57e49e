// Objects that were handed to native code as COM objects. Their handles are roots only while native code counts a
// reference.
using System.Collections;
using System.Runtime.InteropServices;

namespace Exact;

internal sealed class HeldByNativeCode;
internal sealed class HeldThroughSecondWrapper;
internal sealed class ReleasedAndKept;
internal sealed class Released;

internal sealed unsafe class Wrappers : ComWrappers
{
    protected override ComInterfaceEntry* ComputeVtables(object instance, CreateComInterfaceFlags flags, out int count)
    {
        count = 0;
        return null;
    }

    protected override object? CreateObject(nint pointer, CreateObjectFlags flags) => null;

    protected override void ReleaseObjects(IEnumerable objects) { }

    public nint Wrap(object instance) => GetOrCreateComInterfaceForObject(instance, CreateComInterfaceFlags.None);
}

internal static class Interop
{
    private static readonly Wrappers First = new(), Second = new();
    private static ReleasedAndKept[]? Kept;

    public static void Plant()
    {
        Kept = Program.Many(300, _ => new ReleasedAndKept());
        var twice = Program.Many(20, _ => new HeldThroughSecondWrapper());
        var released = Program.Many(400, _ => new Released());
        nint[] pointers = [.. Kept.Select(First.Wrap), .. twice.Select(First.Wrap), .. released.Select(First.Wrap)];
        Program.Many(20, i => Second.Wrap(twice[i]));
        Program.Many(200, _ => First.Wrap(new HeldByNativeCode()));
        GC.Collect();
        foreach (nint pointer in pointers)
            Marshal.Release(pointer);
    }
}
