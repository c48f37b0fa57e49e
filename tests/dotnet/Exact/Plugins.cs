// Code that could be unloaded, but for a thread that is still in it. No object leads to it: only the frame does.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Exact;

public sealed class InRunningPlugin;
public sealed class InGenericMethodOfPlugin;
public sealed class InGenericClassOfPlugin;
public sealed class InPluginOfDynamicMethod;
public sealed class InThreadStaticOfPlugin;
public sealed class InUnloadedPlugin;

// This assembly is its own plug-in: each context has another copy of this class.
public class Plugin
{
    public static object? State;
    [ThreadStatic] public static object? PerThread;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static unsafe void Run(delegate*<void> park)
    {
        FillThreadStatic();
        park();
        State = null;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void FillThreadStatic() => PerThread = Program.Many(100, _ => new InThreadStaticOfPlugin());
}

internal static unsafe class Plugins
{
    private static readonly SemaphoreSlim Parked = new(0);

    public static void Start()
    {
        RunUnloaded<InRunningPlugin>(plugin => plugin.GetMethod("Run")!);
        RunUnloaded<InGenericMethodOfPlugin>(plugin => Method(typeof(Plugins), "Serve").MakeGenericMethod(plugin));
        RunUnloaded<InGenericClassOfPlugin>(plugin => Method(typeof(Server<>).MakeGenericType(plugin), "Serve"));
        RunUnloaded<InPluginOfDynamicMethod>(Emit);
        Load<InUnloadedPlugin>();
    }

    private static MethodInfo Method(Type owner, string name) => owner.GetMethod(name)!;

    private static Type Load<T>() where T : new()
    {
        var context = new AssemblyLoadContext(typeof(T).Name, isCollectible: true);
        Type plugin = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location).GetType("Exact.Plugin")!;
        plugin.GetField("State")!.SetValue(null, Program.Many(100, _ => new T()));
        context.Unload();
        return plugin;
    }

    // The thread gets only the address of the code.
    private static void RunUnloaded<T>(Func<Type, MethodInfo> choose) where T : new()
    {
        MethodInfo method = choose(Load<T>());
        RuntimeMethodHandle handle = method is DynamicMethod
            ? (RuntimeMethodHandle)typeof(DynamicMethod)
                .GetMethod("GetMethodDescriptor", BindingFlags.Instance | BindingFlags.NonPublic)!.Invoke(method, null)!
            : method.MethodHandle;
        Call(handle.GetFunctionPointer());
        Parked.Wait();
        GC.KeepAlive(method);
    }

    private static void Call(nint code) => Program.Start(() => ((delegate*<delegate*<void>, void>)code)(&Park));

    private static void Park()
    {
        Parked.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    // The code of these two is shared with every other class, and belongs to no plug-in.
    public static void Serve<T>(delegate*<void> park)
    {
        park();
        GC.KeepAlive(new List<T>());
    }

    private static class Server<T>
    {
        public static void Serve(delegate*<void> park)
        {
            park();
            GC.KeepAlive(new List<T>());
        }
    }

    private static MethodInfo Emit(Type plugin)
    {
        var method = new DynamicMethod("ServeEmitted", null, [typeof(nint)], typeof(Plugins).Module);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, Method(typeof(Plugins), "Relay"));
        code.Emit(OpCodes.Ldnull);
        code.Emit(OpCodes.Stsfld, plugin.GetField("State")!);
        code.Emit(OpCodes.Ret);
        return method;
    }

    public static void Relay(nint park) => ((delegate*<void>)park)();
}
