// ShopHeap N [THREADS] keeps about N objects alive, shaped like a shop's order cache, while THREADS
// threads make garbage. It prints "ready", answers each line of input with the longest pause since
// the line before, and ends with its input. The line "grow" first adds a fiftieth of N.
using System;
using System.Collections.Generic;
using System.Threading;

namespace Shop;

internal static class Program
{
    private const int OrdersPerCustomer = 3;
    private const int LinesPerOrder = 3;

    // An order has a note, an array and its lines. A customer has a name, a list with its array,
    // its orders, and half of a product that has a name.
    private const int ObjectsPerCustomer = 4 + OrdersPerCustomer * (3 + LinesPerOrder) + 1;

    private static readonly Dictionary<int, Customer> Customers = new();
    private static Product[] Catalog = null!;

    private static int Main(string[] arguments)
    {
        int threads = 0;
        if (arguments.Length is < 1 or > 2 || !int.TryParse(arguments[0], out int objects) ||
            (arguments.Length == 2 && !int.TryParse(arguments[1], out threads)))
        {
            Console.Error.WriteLine("usage: ShopHeap OBJECTS [ALLOCATING-THREADS]");
            return 2;
        }

        OpenShop(objects / ObjectsPerCustomer);
        GC.Collect();
        for (int i = 0; i < threads; i++)
            new Thread(MakeGarbage) { IsBackground = true }.Start();
        if (Environment.GetEnvironmentVariable("SHOP_HEAP_NUDGE") == "1")
            new Thread(NudgeFinalizer) { IsBackground = true }.Start();
        var pauses = new PauseMeter();
        Console.WriteLine($"ready customers={Customers.Count} products={Catalog.Length}");
        while (Console.ReadLine() is { } line)
        {
            if (line == "grow")
                AddCustomers(objects / ObjectsPerCustomer / 50, new Random(Customers.Count));
            Console.WriteLine($"pause_ms={pauses.TakeMilliseconds()}");
        }
        return 0;
    }

    // dotnet-gcdump sees a dump's end only once a later event follows it, and on an idle process often
    // sits out its timeout. For a fair race this has the finalizer thread send such events. It costs no GC.
    private static void NudgeFinalizer()
    {
        while (true)
        {
            GC.WaitForPendingFinalizers();
            Thread.Sleep(100);
        }
    }

    private static void OpenShop(int customerCount)
    {
        var dice = new Random(1);
        Catalog = new Product[Math.Max(customerCount / 2, 1)];
        for (int id = 0; id < Catalog.Length; id++)
            Catalog[id] = new Product($"product-{id}", related: Catalog[dice.Next(id + 1)]);
        AddCustomers(customerCount, dice);
    }

    private static void AddCustomers(int count, Random dice)
    {
        for (; count > 0; count--)
            Customers.Add(Customers.Count, NewCustomer(Customers.Count, dice));
    }

    private static Customer NewCustomer(int id, Random dice)
    {
        var customer = new Customer($"customer-{id}", referrer: id == 0 ? null : Customers[dice.Next(id)]);
        while (customer.Orders.Count < OrdersPerCustomer)
        {
            var order = new Order(customer, LinesPerOrder, $"note-{id}-{customer.Orders.Count}");
            for (int position = 0; position < LinesPerOrder; position++)
                order.Lines[position] = new Line(Catalog[dice.Next(Catalog.Length)], order, position);
            customer.Orders.Add(order);
        }
        return customer;
    }

    // Of none of the shop's types, so that their counts stay exact.
    private static void MakeGarbage()
    {
        var recent = new byte[1024][];
        while (true)
        {
            for (int i = 0; i < recent.Length; i++)
                recent[i] = new byte[i];
            Thread.Sleep(1);
        }
    }
}
