// Store serve [FEATURE...]   Listens on a free loopback port. The named features leak; the others do not.
// Store load URL [FEATURE]   Sends requests to it. See Load/Driver.cs.
using Store;

switch (args)
{
    case ["serve", .. var leaking] when leaking.All(Routes.Features.ContainsKey):
        Leak.TurnOn(leaking);
        await Service.Run();
        return 0;
    case ["load", var url, .. var rest] when rest.Length <= 1 && rest.All(Routes.Features.ContainsKey):
        await new Driver(new Uri(url), rest.FirstOrDefault()).Run();
        return 0;
    default:
        Console.Error.WriteLine("usage: Store serve [FEATURE...] | Store load URL [FEATURE]");
        Console.Error.WriteLine("features: " + string.Join(' ', Routes.Features.Keys));
        return 2;
}
