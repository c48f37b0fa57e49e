// Types whose names are not where most are.
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

namespace Exact;

internal static class Names
{
    private static object? Wide, Edited;

    // Wide.Row<n> is in row n of the table of types, and the last is generic. Each has the field Next.
    public static void LoadWideAssembly()
    {
        const int Rows = 70_000;
        var metadata = new MetadataBuilder();
        StringHandle Text(string text) => metadata.GetOrAddString(text);
        metadata.AddModule(0, Text("Wide"), metadata.GetOrAddGuid(Guid.NewGuid()), default, default);
        metadata.AddAssembly(Text("Wide"), new Version(1, 0), default, default, 0, AssemblyHashAlgorithm.None);
        EntityHandle library = metadata.AddAssemblyReference(Text("System.Runtime"), new Version(8, 0), default, default, 0, default);
        EntityHandle parent = metadata.AddTypeReference(library, Text("System"), Text("Object"));
        var signature = new BlobBuilder();
        new BlobEncoder(signature).FieldSignature().Object();
        MethodDefinitionHandle noMethods = MetadataTokens.MethodDefinitionHandle(1);
        metadata.AddTypeDefinition(0, default, Text("<Module>"), default, MetadataTokens.FieldDefinitionHandle(1), noMethods);
        for (int row = 2; row <= Rows; row++)
            metadata.AddTypeDefinition(TypeAttributes.Public, Text("Wide"), Text(row < Rows ? $"Row{row}" : $"Row{row}`1"), parent,
                metadata.AddFieldDefinition(FieldAttributes.Public, Text("Next"), metadata.GetOrAddBlob(signature)), noMethods);
        // Interfaces and generic statics move the row's number within a type's record.
        metadata.AddFieldDefinition(FieldAttributes.Static, Text("Shared"), metadata.GetOrAddBlob(signature));
        EntityHandle marker = metadata.AddTypeDefinition(TypeAttributes.Interface | TypeAttributes.Abstract, Text("Wide"),
                                                         Text("IMarker"), default, MetadataTokens.FieldDefinitionHandle(Rows + 1), noMethods);
        metadata.AddInterfaceImplementation(MetadataTokens.TypeDefinitionHandle(Rows - 1), marker);
        metadata.AddInterfaceImplementation(MetadataTokens.TypeDefinitionHandle(Rows), marker);
        metadata.AddGenericParameter(MetadataTokens.TypeDefinitionHandle(Rows), 0, Text("T"), 0);

        var image = new BlobBuilder();
        new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new(metadata), new BlobBuilder()).Serialize(image);
        Assembly assembly = Assembly.Load(image.ToArray());
        Type generic = assembly.GetType($"Wide.Row{Rows}`1")!;
        Type[] types = [.. new[] { 65_534, 65_535, 65_536, 69_999 }.Select(row => assembly.GetType($"Wide.Row{row}")!),
                        generic.MakeGenericType(typeof(string)), generic.MakeGenericType(typeof(int))];
        foreach (Type type in types)
        {
            object link = System.Runtime.CompilerServices.RuntimeHelpers.GetUninitializedObject(type);
            type.GetField("Next")!.SetValue(link, Wide);
            Wide = link;
        }
    }

    private static CSharpCompilation Compile(string source) =>
        CSharpCompilation.Create("Edited", [CSharpSyntaxTree.ParseText(source)],
                                 [MetadataReference.CreateFromFile(typeof(object).Assembly.Location)],
                                 new CSharpCompilationOptions(OutputKind.DynamicallyLinkedLibrary));

    // As `dotnet watch` does it. The process needs DOTNET_MODIFIABLE_ASSEMBLIES=debug.
    public static void HotReload()
    {
        CSharpCompilation before = Compile("namespace Shop { public class Original { public static object Make() => null; } }");
        CSharpCompilation after = Compile("""
            namespace Shop
            {
                public class Original
                {
                    public static object Later;
                    public object Extra;
                    public static object Make() => Added.Fill();
                }
                public class Added
                {
                    public delegate void Handler();
                    public class Part { }
                    public static Added[] All;
                    public Part Piece = new();
                    public Handler Changed;
                    void OnChanged() { }
                    public static object Fill()
                    {
                        All = new Added[500];
                        for (int i = 0; i < All.Length; i++)
                            (All[i] = new()).Changed = All[i].OnChanged;
                        Original.Later = new Part();
                        return new Original { Extra = new Part() };
                    }
                }
            }
            """);
        using MemoryStream image = new(), metadata = new(), code = new(), symbols = new();
        before.Emit(image);
        Assembly assembly = AssemblyLoadContext.Default.LoadFromStream(new MemoryStream(image.ToArray()));
        ISymbol Member(Compilation of, string name) => of.GetTypeByMetadataName("Shop.Original")!.GetMembers(name)[0];
        SemanticEdit[] edits = [new(SemanticEditKind.Update, Member(before, "Make"), Member(after, "Make")),
                                new(SemanticEditKind.Insert, null, Member(after, "Later")),
                                new(SemanticEditKind.Insert, null, Member(after, "Extra")),
                                new(SemanticEditKind.Insert, null, after.GetTypeByMetadataName("Shop.Added"))];
        var baseline = EmitBaseline.CreateInitialBaseline(before, ModuleMetadata.CreateFromImage(image.ToArray()),
                                                          _ => default, _ => default, true);
        after.EmitDifference(baseline, edits, symbol => symbol.ToDisplayString().Contains("Shop.Added") || symbol is IFieldSymbol,
                             metadata, code, symbols);
        MetadataUpdater.ApplyUpdate(assembly, metadata.ToArray(), code.ToArray(), default);
        Edited = assembly.GetType("Shop.Original")!.GetMethod("Make")!.Invoke(null, null);
    }
}
