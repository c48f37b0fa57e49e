// Prints "ready". Each line of input then adds to the archive and to an event, and is answered with "ready".
namespace Shop.Core;

class Order_Item
{
    public class Note<T>
    {
        public T Text;
    }

    public byte[] Data = new byte[200];
}

struct Pair
{
    public string Left, Right;
}

class Listener
{
    public byte[] Data = new byte[300];
    public void OnTick() => Data[0]++;
}

static class Catalog
{
    public static List<Order_Item> Items = [];
}

static class Archive
{
    public static List<Order_Item> Items = [];
}

static class Program
{
    public static event EventHandler Tick;
    public static List<object> Others = [];

    static void Main()
    {
        Others.AddRange([
            new Dictionary<string, Order_Item> { ["one"] = new() }, new Order_Item.Note<int> { Text = 1 },
            new Pair { Left = "left", Right = "right" }, new int[2, 3], new string[1][],
        ]);
        for (int i = 0; i < 5000; i++)
            Catalog.Items.Add(new());
        do
        {
            for (int i = 0; i < 2000; i++)
            {
                var listener = new Listener();
                Archive.Items.Add(new());
                Tick += (_, _) => listener.OnTick();
            }
            Console.WriteLine("ready");
        } while (Console.ReadLine() != null);
        Tick(null, EventArgs.Empty);
        Console.WriteLine(Catalog.Items.Count + Archive.Items.Count + Others.Count);
    }
}
