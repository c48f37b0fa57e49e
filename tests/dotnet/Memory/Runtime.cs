// What the runtime itself takes, for threads and for code.
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using static Memory.Program;

namespace Memory;

static class Runtime
{
    static readonly List<Func<long, long>> formulas = [];
    static readonly SemaphoreSlim ran = new(0);
    static int serial;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void UseStack()
    {
        Span<long> table = stackalloc long[40_000];
        table.Fill(7);
        ran.Release();
    }

    public static void Threads() => Repeat(50, () =>
    {
        if (Mended)
            Task.Run(UseStack);
        else
            new Thread(() => { UseStack(); Thread.Sleep(-1); }) { IsBackground = true }.Start();
        ran.Wait();
    });

    public static void Expressions() => Repeat(Mended && Step > 1 ? 0 : 1500, () =>
    {
        var input = Expression.Parameter(typeof(long));
        Expression sum = input;
        Repeat(24, () => sum = Expression.Add(Expression.Multiply(input, sum), Expression.Constant((long)++serial)));
        formulas.Add(Expression.Lambda<Func<long, long>>(sum, input).Compile());
    });

    static Type Emit(AssemblyBuilderAccess access, int methods)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName($"Mapper{++serial}"), access);
        var type = assembly.DefineDynamicModule("Mapper").DefineType("Mapper");
        for (int i = 0; i < methods; i++)
            type.DefineMethod($"Map{i}", MethodAttributes.Public | MethodAttributes.Static)
                .GetILGenerator().Emit(OpCodes.Ret);
        var made = type.CreateType();
        made.GetMethod("Map0").Invoke(null, null);
        return made;
    }

    static void Unload()
    {
        Repeat(6, () => { GC.Collect(); GC.WaitForPendingFinalizers(); });
    }

    public static void Assemblies()
    {
        Repeat(200, () => Emit(Mended ? AssemblyBuilderAccess.RunAndCollect : AssemblyBuilderAccess.Run, 16));
        Unload();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void EmitManyAtOnce() =>
        GC.KeepAlive(Enumerable.Range(0, 700).Select(_ => Emit(AssemblyBuilderAccess.RunAndCollect, 1)).ToList());

    public static void Unloaded()
    {
        EmitManyAtOnce();
        Unload();
    }
}
