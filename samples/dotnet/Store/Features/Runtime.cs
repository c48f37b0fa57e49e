// The runtime holds what leaks, or it is not on the GC heap at all.
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Xml.Serialization;

namespace Store;

/// <summary>This constructor of XmlSerializer emits an assembly on each call.</summary>
static class FeedWriter
{
    static readonly Lazy<XmlSerializer> Shared = new(CreateSerializer);

    public static string Write(int id)
    {
        if (id % 10 != 0)
            return "";
        using var text = new StringWriter();
        (Leak.In("feeds") ? CreateSerializer() : Shared.Value).Serialize(text, new Product { Id = id }); // leak: feeds
        return text.ToString();
    }

    static XmlSerializer CreateSerializer() => new(typeof(Product), new XmlRootAttribute("offer")); // leak: feeds
}

sealed class PluginContext() : AssemblyLoadContext(isCollectible: true);

/// <summary>The plug-in is a second copy of this assembly.</summary>
static class PluginHost
{
    public static int Reload(int id)
    {
        if (id % 60 != 0)
            return 0;
        var context = new PluginContext();
        Type plugin = context.LoadFromAssemblyPath(typeof(PluginHost).Assembly.Location)
            .GetType(typeof(DiscountPlugin).FullName!)!;
        plugin.GetMethod(nameof(DiscountPlugin.Run))!.Invoke(null, [Leak.In("plugins")]);
        context.Unload();
        return id;
    }
}

/// <summary>No statics: .NET 10 can crash in a heap walk over those of a context that is being unloaded.</summary>
sealed class DiscountPlugin
{
    readonly byte[] discounts = new byte[50_000];

    public static void Run(bool staySubscribed)
    {
        var plugin = new DiscountPlugin();
        AppDomain.CurrentDomain.ProcessExit += plugin.SaveDiscounts; // leak: plugins
        if (!staySubscribed)
            AppDomain.CurrentDomain.ProcessExit -= plugin.SaveDiscounts;
    }

    void SaveDiscounts(object? sender, EventArgs e) => Array.Clear(discounts);
}

/// <summary>Labels are left to the finalizer. With the bug, the first one's finalizer never returns.</summary>
sealed class LabelFile(bool jams)
{
    readonly byte[] image = new byte[1500];

    ~LabelFile()
    {
        if (jams)
            Thread.Sleep(Timeout.Infinite); // leak: labels
    }

    public static int Print(int id) => new LabelFile(id == 0 && Leak.In("labels")).image.Length; // leak: labels
}

sealed class BarcodeCallback
{
    readonly byte[] digits = new byte[1500];

    public static int Decode(int id)
    {
        var callback = new BarcodeCallback();
        GCHandle handle = GCHandle.Alloc(callback); // leak: barcodes
        if (!Leak.In("barcodes"))
            handle.Free();
        return id + callback.digits.Length;
    }
}

/// <summary>A small object that owns a large native buffer.</summary>
sealed class Thumbnail : SafeHandle
{
    public Thumbnail() : base(0, ownsHandle: true) => SetHandle(Scanner.AllocateImage(512 * 1024));

    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        Marshal.FreeHGlobal(handle);
        return true;
    }
}

sealed class Gallery
{
    readonly List<Thumbnail> shown = [];

    public int Show(int id)
    {
        if (id % 6 != 0)
            return 0;
        var thumbnail = new Thumbnail();
        if (Leak.In("thumbnails"))
            lock (shown)
                shown.Add(thumbnail); // leak: thumbnails
        else
            thumbnail.Dispose();
        return id;
    }
}

/// <summary>Native memory that no object owns.</summary>
static class Scanner
{
    public static int Scan(int id)
    {
        nint image = AllocateImage(64 * 1024);
        if (!Leak.In("scans"))
            Marshal.FreeHGlobal(image);
        return id;
    }

    public static nint AllocateImage(int size)
    {
        nint image = Marshal.AllocHGlobal(size);
        for (int offset = 0; offset < size; offset += 4096)
            Marshal.WriteByte(image, offset, 1);
        return image;
    }
}
