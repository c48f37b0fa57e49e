using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Planted;

// Each leaf class is reached in one way only, so that a test can ask for its path.
class Item;
class Cargo;
class Spare;
class Parcel;
class Captured;
class Seeded;
class Buffered;
class Boxed;
class PerType;
class PerThread;
class PerTypeAndThread;
class OnStack;
class Awaited;
class Inherited;
class Emitted;
class Unloadable;
class Subscriber
{
    public void OnTick() { }
    public virtual void OnTock() { }
    public static void OnAny() { }
}

class Counter
{
    public class Child;
    public List<Child> Children { get; } = [];
}

class Gauge
{
    public class Child;
    public List<Child> Children { get; } = [];
}

static class Catalog
{
    public static List<Item> Items = [];
}

static class Archive
{
    public static List<Item> Items = [];
}

enum Heading : short
{
    Left = -1,
    Right = 7
}

struct Dock
{
    public int Number;
    public object Usual, Overflow;
}

struct Pair<T>
{
    public T First, Second;
}

[InlineArray(3)]
struct Three
{
    object element;
}

class Site
{
    protected object Ground = new Inherited();
}

class Harbour(Seeded seed) : Site
{
    public Heading Heading = Heading.Right;
    public Dock North = new() { Number = 4, Overflow = new Cargo() };
    public Dock South = new() { Usual = new Spare() };
    public Pair<Dock>[] Berths = [default, new() { Second = new() { Usual = new Parcel() } }];
    public Three Buffer;
    public Seeded Seed() => seed;
}

static class Cache<T>
{
    public static object Value;
    [ThreadStatic] public static object Local;
}

static class Shapes
{
    static Harbour Harbour { get; set; }
    static readonly Counter hits = new();
    static readonly Gauge levels = new();
    static Dock dock;
    static Func<object> closure;
    static Task waiting;
    static readonly TaskCompletionSource never = new();
    static object emitted, unloadable;
    static event Action Tick;
    [ThreadStatic] static object scratch;

    public static void Plant()
    {
        Harbour = new Harbour(new Seeded());
        Harbour.Buffer[2] = new Buffered();
        dock.Overflow = new Boxed();
        var captured = new Captured();
        closure = () => captured;
        waiting = Wait();
        Cache<Guid>.Value = new PerType();
        Cache<string>.Local = new PerTypeAndThread();
        scratch = new PerThread();
        emitted = Emit(AssemblyBuilderAccess.Run, "Lasting", new Emitted());
        unloadable = Emit(AssemblyBuilderAccess.RunAndCollect, "Passing", new Unloadable());
        var subscriber = new Subscriber();
        Tick += subscriber.OnTick;
        Tick += subscriber.OnTock;
        Tick += Subscriber.OnAny;
        Tick();
        for (int i = 0; i < 5000; i++)
        {
            Catalog.Items.Add(new Item());
            levels.Children.Add(new Gauge.Child());
        }
        new Thread(Hold) { IsBackground = true }.Start();
    }

    public static void Grow()
    {
        for (int i = 0; i < 4000; i++)
        {
            Archive.Items.Add(new Item());
            hits.Children.Add(new Counter.Child());
        }
    }

    static async Task Wait()
    {
        var awaited = new Awaited();
        await never.Task;
        GC.KeepAlive(awaited);
    }

    static void Hold()
    {
        var held = new OnStack();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(held);
    }

    static object Emit(AssemblyBuilderAccess access, string name, object content)
    {
        var module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), access).DefineDynamicModule(name);
        var builder = module.DefineType(name + ".Holder", TypeAttributes.Public);
        builder.DefineField("Unused", typeof(object), FieldAttributes.Public);
        builder.DefineField("Content", typeof(object), FieldAttributes.Public);
        builder.DefineField("Shared", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        var type = builder.CreateType();
        var holder = Activator.CreateInstance(type);
        type.GetField("Content").SetValue(holder, content);
        type.GetField("Shared").SetValue(null, new Version(1, 2));
        return holder;
    }
}
