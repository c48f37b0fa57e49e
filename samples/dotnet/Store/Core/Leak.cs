namespace Store;

/// <summary>Which features run with their bug. Without it, each does the same work and leaks nothing.</summary>
static class Leak
{
    static string[] features = [];

    public static void TurnOn(string[] names) => features = names;

    public static bool In(string feature) => features.Contains(feature);
}
