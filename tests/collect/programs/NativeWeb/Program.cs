// Prints "ready", answers each line of input with the kind of its GC, and ends with its input.
using System;
using System.Runtime;

Console.WriteLine("ready");
while (Console.ReadLine() is not null)
    Console.WriteLine($"server={GCSettings.IsServerGC}");
