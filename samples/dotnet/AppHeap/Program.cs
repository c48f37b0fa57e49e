// AppHeap N [HUNG] keeps about N objects alive, shaped like a large service: thousands of types, the framework's
// own collections and trees, shared objects, long chains and buffers, with garbage between them. HUNG async methods
// wait for good. It answers its input as ShopHeap does.
using System;
using Shop;

namespace App;

internal static class Program
{
    private static readonly Service Service = new();

    private static int Main(string[] arguments)
    {
        int hung = 0;
        if (arguments.Length is < 1 or > 2 || !int.TryParse(arguments[0], out int objects) ||
            (arguments.Length == 2 && !int.TryParse(arguments[1], out hung)))
        {
            Console.Error.WriteLine("usage: AppHeap OBJECTS [HUNG-ASYNC-METHODS]");
            return 2;
        }

        int requests = objects / Service.ObjectsPerRequest;
        Service.Serve(requests);
        Backend.Hang(hung);
        GC.Collect();
        var pauses = new PauseMeter();
        Console.WriteLine($"ready requests={requests}");
        while (Console.ReadLine() is { } line)
        {
            if (line == "grow")
                Service.Serve(requests / 50);
            Console.WriteLine($"pause_ms={pauses.TakeMilliseconds()}");
        }
        return 0;
    }
}
