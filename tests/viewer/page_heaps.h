/* Heaps that the tests of the report share. Each function writes a dump and returns its path. */
#ifndef TESTS_PAGE_HEAPS_H
#define TESTS_PAGE_HEAPS_H

#include "tests/viewer/viewer.h"

#define KILOBYTE ((uint64_t)1024)
#define MEGABYTE (KILOBYTE * KILOBYTE)

#define report_path() scratch("report.html")
#define make_report(...) expect_success(run_gcdump("html", __VA_ARGS__, "-o", report_path()))

/* A server that gains 4 MB of sessions from one dump to the next. Dumps count from 1. */
const char *viewer_shop_dump(uint64_t number);
/* The same beside a cache of prices, 2 KB each. */
const char *viewer_shop_dump_with_prices(uint64_t number, int prices);
/* Items that grow below 40 layers. The dumps record no time. */
const char *viewer_layered_dump(uint64_t number);

#endif
