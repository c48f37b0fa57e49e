#include "tests/viewer/page_heaps.h"

/* 1 MB, with a tail of types too small to draw. */
static void add_catalog(gcd_builder *builder)
{
    gcd_node root = viewer_static_root(builder, "Shop.App.Catalog");
    gcd_node catalog = viewer_object(builder, root, NULL, "Shop.Catalog", 32);
    viewer_object(builder, catalog, "Text", "System.String", MEGABYTE);
    for (int i = 0; i < 40; i++)
        viewer_object(builder, catalog, NULL, text_of("Shop.Setting%d", i), 24 + i);
}

const char *viewer_shop_dump_with_prices(uint64_t number, int prices)
{
    gcd_builder builder = {0};
    gcd_node server =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Server"), NULL, "Shop.Server", 48);
    gcd_node sessions = viewer_object(&builder, server, "Sessions", "Shop.Session[]", number * 8 * KILOBYTE);
    for (uint64_t i = 0; i < number * 1024; i++) {
        gcd_node session = viewer_object(&builder, sessions, NULL, "Shop.Session", 64);
        viewer_object(&builder, session, "<Buffer>k__BackingField", "System.Byte[]", 4 * KILOBYTE - 64 - 8);
        gcd_builder_edge(&builder, session, server, gcd_builder_field(&builder, "Owner"));
    }
    if (number == 1)
        viewer_object(&builder, server, NULL, "Shop.Warmup", 10 * KILOBYTE);
    add_catalog(&builder);
    gcd_node cache = prices ? viewer_static_root(&builder, "Shop.App.Prices") : GCD_NO_NODE;
    for (int i = 0; i < prices; i++)
        viewer_object(&builder, cache, NULL, "Shop.Price", 2 * KILOBYTE);
    gcd_facts facts = {.verdict.completeness = GCD_COMPLETE,
                       .process = {.name = "shop",
                                   .command_line = "shop --password secret",
                                   .machine = "secret-host",
                                   .runtime = ".NET 10.0.1",
                                   .pid = 4242,
                                   .rss_bytes = 52 * MEGABYTE,
                                   .threads = number * 20,
                                   .time_unix_ms = 1767225600000 + (number - 1) * 300000},
                       .gc = {.committed_bytes = (4 * number + 8) * MEGABYTE,
                              .heap_bytes = (4 * number + 3) * MEGABYTE,
                              .free_bytes = 2 * MEGABYTE}};
    return viewer_save(&builder, text_of("%d.gcdump", (int)number), &facts);
}

const char *viewer_shop_dump(uint64_t number)
{
    return viewer_shop_dump_with_prices(number, 0);
}

const char *viewer_layered_dump(uint64_t number)
{
    gcd_builder builder = {0};
    gcd_node node = viewer_static_root(&builder, "App.Main");
    for (int i = 0; i < 40; i++)
        node = viewer_object(&builder, node, NULL, text_of("App.Layer%d", i), 24);
    node = viewer_object(&builder, viewer_object(&builder, node, NULL, "App.Store", 24), NULL, "App.Item[]",
                         8000 * number);
    for (uint64_t i = 0; i < number * 1000; i++)
        viewer_object(&builder, node, NULL, "App.Item", 2000);
    gcd_facts facts = {.process = {.rss_bytes = 900 * MEGABYTE}};
    return viewer_save(&builder, text_of("%d.gcdump", (int)number), &facts);
}
