// Leaks in Vendor whose objects are not allocated at the line to change.
using System.Threading;
using Vendor;

namespace Sited;

static class Indirect
{
    static readonly Clock Time = new();
    static readonly Engine Shared = new();

    public static void RunForEver()
    {
        Time.Repeat(1); // site: repeat
        for (int id = 1; ; id++)
        {
            Drive();
            Ship();
            WorkOnShared();
            WorkApart();
            LookUpSame();
            LookUpNew(id);
            Thread.Sleep(id < 5000 ? 1 : 1000);
        }
    }

    static void Drive() => Time.Turn(); // site: turn

    static void Ship()
    {
        Parcel parcel = Post.Wrap(); // site: wrap
        Post.Send(parcel); // site: send
    }

    static void WorkOnShared() => Shared.Work();

    static void WorkApart()
    {
        var engine = new Engine(); // site: engine
        engine.Work();
    }

    static void LookUpSame() => LookUp(0);

    static void LookUpNew(int id) => LookUp(id); // site: vary

    static void LookUp(int key) => Index.Look(key); // site: look
}
