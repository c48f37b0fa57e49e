// Named [compile]: plants the shapes, compiles a program if asked, and prints "ready". Each line of input
// then grows two of the shapes and is answered with "ready"; the line "work" also keeps the compiler busy.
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
        for (string line = ""; line != null; line = Console.ReadLine())
        {
            Shapes.Grow();
            if (line == "work")
                new Thread(Work) { IsBackground = true }.Start();
            // Old, packed objects stay in place through the collections that a dump brings.
            for (int generation = 0; line == "" && generation <= GC.MaxGeneration; generation++)
                GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, blocking: true, compacting: true);
            Console.WriteLine("ready");
        }
    }

    static void Work()
    {
        for (int round = 1;; round++)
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
