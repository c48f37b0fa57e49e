// Named [compile|table]: plants the shapes, compiles a program or churns a table, and prints "ready".
// Each line of input then grows two of the shapes and is answered with "ready"; "work" also keeps the
// compiler busy until the round in which it is dumped.
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;

namespace Planted;

static class Program
{
    static readonly Queue<Compilation> compilations = new();

    static void Main(string[] arguments)
    {
        Shapes.Plant();
        if (arguments is ["compile"])
            Compile(0);
        if (arguments is ["table"])
            StartTable();
        for (string line = ""; line != null; line = Console.ReadLine())
        {
            Shapes.Grow();
            if (line == "work")
            {
                Compile(1);
                long collection = LastFullCollection();
                new Thread(() => Work(collection)) { IsBackground = true }.Start();
            }
            // Old, packed objects stay in place through the collections that a dump brings.
            for (int generation = 0; line == "" && generation <= GC.MaxGeneration; generation++)
                GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, blocking: true, compacting: true);
            Console.WriteLine("ready");
        }
    }

    // The declared types cannot tell a key from a value, and entries keep losing and regaining their values.
    static void StartTable()
    {
        var keys = Enumerable.Range(0, 200_000).Select(_ => new Item()).ToArray();
        var table = keys.ToDictionary(key => (object)key, _ => (object)new Cargo());
        new Thread(() =>
        {
            for (var random = new Random(1);; Thread.Sleep(2))
            {
                var key = keys[random.Next(keys.Length)];
                table[key] = table[key] == null ? new Cargo() : null;
            }
        }) { IsBackground = true }.Start();
    }

    static long LastFullCollection() => GC.GetGCMemoryInfo(GCKind.FullBlocking).Index;

    static void Work(long collection)
    {
        for (int round = 2; LastFullCollection() == collection; round++)
            Compile(round);
    }

    static void Compile(int round)
    {
        var classes = Enumerable.Range(0, 40).Select(i => $$"""
            class Order{{round}}_{{i}}<T> where T : class {
                System.Collections.Generic.Dictionary<string, T> lines = new();
                public event System.Action<int> Changed;
                public T Find(string key) { Changed?.Invoke({{i}}); return lines.TryGetValue(key, out var line) ? line : null; }
            }
            """);
        var tree = CSharpSyntaxTree.ParseText(string.Concat(classes));
        var library = MetadataReference.CreateFromFile(typeof(object).Assembly.Location);
        var compilation = CSharpCompilation.Create("Orders", [tree], [library], new(OutputKind.DynamicallyLinkedLibrary));
        if (compilation.GetDiagnostics().Any(found => found.Severity == DiagnosticSeverity.Error))
            throw new InvalidOperationException("the program does not compile");
        compilations.Enqueue(compilation);
        if (compilations.Count > 3)
            compilations.Dequeue();
    }
}
