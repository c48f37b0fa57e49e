using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Sited;

abstract class Payload
{
    public readonly byte[] Bytes = new byte[1500];
}

sealed class Receipt : Payload;

sealed class Session : Payload;

sealed class Order : Payload;

sealed class Draft : Payload;

sealed class Sample : Payload;

sealed class Message : Payload;

sealed class Note : Payload;

sealed class Reading : Payload;

sealed class Widget : Payload
{
    public void Redraw(int part) => Bytes[part]++;

    public void Redraw() => Bytes[0]++; // site: redraw
}

abstract class Store<T>
{
    readonly Dictionary<Guid, T> items = new();

    protected Dictionary<Guid, T> Items => items;
}

sealed class Sessions : Store<Session>
{
    public async Task Open()
    {
        var table = Items;
        await Task.CompletedTask;
        table[Guid.NewGuid()] = new Session(); // site: open
    }

    public void Close(Guid id) => Items.Remove(id); // site: close
}

sealed class Bus
{
    readonly List<Action> handlers = new();

    public void Listen(Action handler) => handlers.Add(handler);
}

interface IBoard
{
    Dictionary<int, List<Note>> Notes { get; }
}

sealed class Board : IBoard
{
    public Dictionary<int, List<Note>> Notes { get; set; } = new();
}

static class Leaks
{
    static readonly IBoard Board = new Board();
    static readonly SemaphoreSlim Ticks = new(0);
    static readonly List<Receipt> Receipts = new();
    static readonly Queue<Order> Orders = new();
    static readonly List<Draft> Drafts = new();
    static readonly Sessions Sessions = new();
    static readonly Bus Bus = new();
    static readonly SemaphoreSlim Free = new(int.MaxValue), Never = new(0), Work = new(0), Done = new(0);

    static Leaks()
    {
        Bus.Listen(() => { });
        _ = Measure();
        new Thread(Gather) { IsBackground = true }.Start();
    }

    public static void Serve(int id)
    {
        Print("a secret literal");
        _ = Sessions.Open();
        Take(id);
        Import();
        Drafts.Add(new Draft()); // site: draft
        Tidy(id, Drafts);
        Show();
        Pin(id % 4);
        Ticks.Release();
        _ = Deliver();
        Work.Release();
        Done.Wait();
    }

    static void Print(string text)
    {
        Action print = () =>
        {
            var receipt = new Receipt();
            Keep(receipt);
        };
        print();

        void Keep(Receipt receipt)
        {
            lock (Receipts)
                Receipts.Add(receipt); // site: keep
            receipt.Bytes[0] = (byte)text.Length;
        }
    }

    static void Take(int id)
    {
        if (id < 0)
            Orders.Enqueue(new Order()); // site: take
    }

    static void Import() => Orders.Enqueue(new Order()); // site: import

    static void Tidy(int id, List<Draft> drafts)
    {
        if (id < 0)
            drafts.Clear();
    }

    static void Pin(int topic)
    {
        if (!Board.Notes.TryGetValue(topic, out List<Note> notes))
            Board.Notes[topic] = notes = new List<Note>();
        notes.Add(new Note()); // site: pin
    }

    static async Task Measure()
    {
        var readings = new List<Reading>();
        while (true)
        {
            await Ticks.WaitAsync();
            readings.Add(new Reading()); // site: measure
        }
    }

    static void Show()
    {
        var widget = new Widget();
        Bus.Listen(widget.Redraw); // site: listen
    }

    static Task Deliver() => Deliver(new Message());

    static async Task Deliver(Message message)
    {
        await Free.WaitAsync();
        await Never.WaitAsync(); // site: wait
        message.Bytes[0]++;
    }

    static void Gather()
    {
        var samples = new List<Sample>();
        while (samples.Count >= 0)
        {
            Work.Wait(); // site: blocked
            samples.Add(new Sample()); // site: gather
            Done.Release();
        }
    }
}
