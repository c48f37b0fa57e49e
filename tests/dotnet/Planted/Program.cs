// Holds known values and waiting async methods. It prints "ready", and ends with its input.
namespace Planted;

internal static class Program
{
    private static void Main()
    {
        Values.Plant();
        Waits.Start();
        GC.Collect();
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
    }
}
