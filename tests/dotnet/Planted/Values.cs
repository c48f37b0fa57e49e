using System.Collections.Concurrent;
using System.Collections.Immutable;
using System.Text;

namespace Planted;

internal enum Colour : byte { Red = 1, Green = 2 }

internal enum Offset : long { Behind = -5 }

[Flags]
internal enum Access { None = 0, Read = 1, Write = 2, Delete = 8 }

internal record struct Point(int X, string Label);

internal class Base
{
    public int Inherited = 77;
}

internal sealed class Scalars : Base
{
    public bool Flag = true;
    public char Letter = 'é';
    public sbyte Tiny = -8;
    public ushort Port = 65535;
    public int Negative = -123456;
    public ulong Huge = ulong.MaxValue;
    public float Ratio = 0.1f;
    public double Pi = Math.PI;
    public decimal Price = -1234.50m;
    public decimal Largest = decimal.MaxValue;
    public nint Pointer = 0x1234;
    public Colour Colour = Colour.Green;
    public Colour Unnamed = (Colour)9;
    public Offset Offset = Offset.Behind;
    public Access Access = Access.Read | Access.Delete;
    public DayOfWeek Day = DayOfWeek.Friday;
    public DateTime Utc = new(2024, 2, 29, 13, 14, 15, 678, DateTimeKind.Utc);
    public DateTime Earliest = DateTime.MinValue;
    public DateTimeOffset Zoned = new(2024, 2, 29, 13, 14, 15, TimeSpan.FromMinutes(-330));
    public TimeSpan Span = -new TimeSpan(1, 2, 3, 4, 500);
    public DateOnly Date = new(1999, 12, 31);
    public TimeOnly Time = new(23, 59, 1);
    public Guid Id = new("00112233-4455-6677-8899-aabbccddeeff");
    public int? Some = 42;
    public int? None = null;
    public Point Point = new(3, "three");
    public (int, string) Pair = (1, "one");
    public object Boxed = 2.5;
    public object BoxedEnum = Colour.Red;
    public Type Type = typeof(Point);
    public Uri Uri = new("shop://orders/7");
    public string? Nothing = null;
    public string Empty = "";
    public string Unicode = "日本語 😀";
    public string Markup = "=1+1,\"</script>\u001b[31m\n'; DROP TABLE objects;--\0end";
    public string Long = new('x', 5000);
    public string Property { get; } = "from a property";
}

internal sealed class Collections
{
    public int[] Numbers = [1, 2, 3];
    public byte[] Bytes = [0xde, 0xad];
    public char[] Letters = ['a', 'b'];
    public int[,] Grid = { { 1, 2 }, { 3, 4 } };
    public Point[] Points = [new(1, "a")];
    public List<string> List = new(16) { "first", "second" };
    public List<int> Many = [.. Enumerable.Range(0, 1000)];
    public Dictionary<string, int> Dictionary = new() { ["gone"] = 0, ["apples"] = 3, ["pears"] = 4 };
    public Dictionary<Guid, Colour> ById = new() { [new Guid("00000000-0000-0000-0000-000000000001")] = Colour.Red };
    public Dictionary<int, int> Unused = new();
    public HashSet<long> Set = [10, 20, 30];
    public Queue<int> Queue = new(4);
    public Stack<int> Stack = new([1, 2, 3]);
    public LinkedList<string> Linked = new(["head", "tail"]);
    public SortedDictionary<int, string> Sorted = new() { [2] = "b", [1] = "a", [3] = "c" };
    public SortedList<int, string> SortedList = new() { [2] = "b", [1] = "a" };
    public ConcurrentDictionary<string, int> Concurrent = new() { ["only"] = 1 };
    public ConcurrentQueue<int> ConcurrentQueue = new();
    public ImmutableArray<int> Immutable = [4, 5];
    public StringBuilder Builder = new StringBuilder(4).Append("grown in ").Append("several chunks");

    public Collections()
    {
        Dictionary.Remove("gone");
        Set.Remove(20);
        // The queue's items wrap around the end of its array.
        for (int i = 1; i <= 6; i++)
        {
            Queue.Enqueue(i);
            if (i <= 3)
                Queue.Dequeue();
        }
        // Enough for several segments.
        for (int i = 0; i < 100; i++)
            ConcurrentQueue.Enqueue(i);
        ConcurrentQueue.TryDequeue(out _);
    }
}

internal sealed class Customer(string country, long card)
{
    public readonly string Country = country;
    public readonly long Card = card;
}

internal sealed class Session(string user)
{
    public readonly string User = user;
}

internal static class Values
{
    public static readonly Scalars Scalars = new();
    public static readonly Collections Collections = new();
    public static readonly Dictionary<string, Session> Sessions = new();
    public static readonly ConcurrentDictionary<long, byte[]> Blobs = new();
    public static readonly List<Customer> Customers = new();
    public static readonly List<string> Elsewhere = new();

    public static void Plant()
    {
        for (int i = 0; i < 20_000; i++)
            Sessions.Add($"secret-key:{i}", new Session($"secret-user:{i}"));
        for (int i = 0; i < 500; i++)
            Blobs[7_000_000_000 + i] = new byte[200];
        for (int i = 0; i < 3000; i++)
            Customers.Add(new Customer(Copy("secret-country"), 4111_1111_1111_1111));
        for (int i = 0; i < 100; i++)
            Elsewhere.Add(Copy("secret-country"));
        // These differ only past any length at which a value is cut.
        for (int i = 0; i < 50; i++)
            Elsewhere.Add(new string('y', 2000) + (i % 2));
    }

    private static string Copy(string text) => new(text.AsSpan());
}
