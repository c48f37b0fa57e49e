// NamesOracle PID: prints what ClrMD, through the runtime's own debugger library, says of an idle process.
// Each line is a letter, two hexadecimal numbers and a name:
//   T object table type      R object target field      (a field that ends in * is known only that far)
//   D delegate 0 method      S object 0 class.field     F object 0 method on the stack that holds it
using System.Text.RegularExpressions;
using Microsoft.Diagnostics.Runtime;

// With no symbol path, nothing is fetched.
using var target = DataTarget.AttachToProcess(int.Parse(args[0]), true, new() { SymbolPaths = [] });
var version = target.ClrVersions.Single();
// ClrMD reads no version from a live process, so it cannot tell that the library beside the runtime is the right one.
var library = Path.Combine(Path.GetDirectoryName(version.ModuleInfo.FileName), "libmscordaccore.so");
using var runtime = version.CreateRuntime(library, ignoreMismatch: true);
using var output = new StreamWriter(Console.OpenStandardOutput());
var paths = new Dictionary<(ClrType, int), string>();
var written = new Regex(@"^<(?<name>.+)>(k__BackingField|i__Field|5__\d+|P)$|^<>[34]__(?<name>.+)$");

foreach (var found in runtime.Heap.EnumerateObjects().Where(found => found.Type != null && !found.IsFree))
{
    var type = found.Type;
    Print('T', found, type.MethodTable, type.Name);
    if (found.IsDelegate && found.AsDelegate().GetDelegateTarget()?.Method is { } method)
        Print('D', found, 0, NameOf(method));
    if (!type.ContainsPointers || (type.IsArray && type.ComponentType?.IsValueType != true))
        continue;
    var bytes = new byte[found.Size];
    target.DataReader.Read(found, bytes);
    foreach (var (reference, place) in type.GCDesc.WalkObject(bytes, bytes.Length))
    {
        int offset = type.IsArray ? (place + 8 - type.StaticSize) % type.ComponentSize : place - 8;
        if (!paths.TryGetValue((type, offset), out var path))
            paths[(type, offset)] = path = PathTo(type.IsArray ? type.ComponentType : type, offset).TrimStart('.');
        Print('R', found, reference, path);
    }
}

foreach (var module in runtime.EnumerateModules())
    foreach (var type in module.EnumerateTypeDefToMethodTableMap().Select(pair => runtime.GetTypeByMethodTable(pair.MethodTable)))
        if (type != null && !IsGeneric(type))
            foreach (var field in type.StaticFields.Where(field => field.IsObjectReference))
                Print('S', field.ReadObject(runtime.AppDomains[0]), 0, $"{type.Name}.{AsWritten(field.Name)}");

// The program's own threads are waiting, while the runtime's may have gone on since the dump.
foreach (var thread in runtime.Threads)
{
    var methods = thread.EnumerateStackTrace().Where(frame => frame.Method != null).Select(frame => NameOf(frame.Method)).ToList();
    if (methods.Any(method => method.StartsWith("Planted.")))
        foreach (var root in thread.EnumerateStackRoots())
            methods.ForEach(method => Print('F', root.Object, 0, method));
}

void Print(char kind, ulong first, ulong second, string name)
{
    if (first != 0 && name != null)
        output.WriteLine($"{kind} {first:x} {second:x} {name}");
}

string NameOf(ClrMethod method) => $"{method.Type?.Name}.{method.Name}";

string AsWritten(string name) => written.Match(name) is { Success: true } match ? match.Groups["name"].Value : name;

string PathTo(ClrType type, int offset)
{
    var field = type?.Fields.Where(field => field.Offset <= offset).MaxBy(field => field.Offset);
    bool isInlineArray = type is { IsValueType: true, Fields.Length: 1 } && type.StaticSize > 24 && field?.IsObjectReference == true;
    if (field?.Name == null || isInlineArray || (field.IsObjectReference && field.Offset != offset))
        return "*";
    if (field.IsObjectReference)
        return "." + AsWritten(field.Name);
    // For a struct in a generic type ClrMD searches all types by name, and may settle for the definition.
    bool isResolved = !IsGeneric(field.ContainingType) && field.Type is { IsValueType: true } inner && !IsGeneric(inner);
    return "." + AsWritten(field.Name) + (isResolved ? PathTo(field.Type, offset - field.Offset) : "*");
}

bool IsGeneric(ClrType type) => Regex.IsMatch(type.Name ?? "T<", @"\w[<`]");
