// Exits at once, which is when Mono's own threads are still starting.
static class Empty
{
    static int Main()
    {
        return 7;
    }
}
