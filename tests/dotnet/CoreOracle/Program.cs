// CoreOracle CORE: prints what ClrMD, through the runtime's own debugger library, says of a core's heap.
// The first line has the bytes of all objects and those of the free space. Then comes a line for each object
// that the exact roots reach: its address, method table, size and generation. Numbers are hexadecimal.
using Microsoft.Diagnostics.Runtime;

// With no symbol path, nothing is fetched.
using var target = DataTarget.LoadDump(args[0], new DataTargetOptions { SymbolPaths = [] });
var version = target.ClrVersions.Single();
string folder = Path.GetDirectoryName(version.ModuleInfo.FileName);
using var runtime = version.CreateRuntime(Path.Combine(folder, "libmscordaccore.so"), ignoreMismatch: true);
using var output = new StreamWriter(Console.OpenStandardOutput());
var heap = runtime.Heap;

ulong used = 0, free = 0;
foreach (var found in heap.EnumerateObjects())
{
    used += found.IsFree ? 0 : found.Size;
    free += found.IsFree ? found.Size : 0;
}
output.WriteLine($"{used:x} {free:x}");

var seen = new HashSet<ulong>();
var waiting = new Stack<ulong>(heap.EnumerateRoots().Select(root => root.Object.Address));
while (waiting.TryPop(out ulong address))
{
    var found = heap.GetObject(address);
    if (!found.IsValid || found.IsFree || !seen.Add(address))
        continue;
    int generation = (int)heap.GetSegmentByAddress(address).GetGeneration(address);
    output.WriteLine($"{address:x} {found.Type.MethodTable:x} {found.Size:x} {generation:x}");
    foreach (ulong next in found.EnumerateReferenceAddresses(carefully: false, considerDependantHandles: true))
        waiting.Push(next);
}
