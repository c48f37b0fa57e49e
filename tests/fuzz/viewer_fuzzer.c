/* The report and the exports, of whatever graph the reader accepts. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/report/export/export.h"
#include "gcdump/report/html/report.h"
#include "gcdump/sources/load.h"
#include "tests/fuzz/fuzzer.h"

static void view(const char *path, gcd_heap *dump)
{
    FILE *sink = fopen("/dev/null", "we");
    if (!sink)
        abort();
    for (gcd_export_format format = 0; format <= GCD_EXPORT_MSGPACK; format++)
        if (!gcd_export(dump, format, &(gcd_output_file){.fd = fileno(sink), .path = "-"}, NULL))
            abort();
    gcd_dump_files files;
    const gcd_series_options options = {.keep_order = true};
    if (!gcd_dump_files_list(&files, (const char *[]){path, path}, 1 + dump->graph.node_count % 2, &options,
                             NULL) ||
        !gcd_html_report(&files, &options.load, &(gcd_leaks_options){0}, sink, NULL))
        abort();
    gcd_dump_files_free(&files);
    (void)fclose(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("dump", MFD_CLOEXEC);
    if (fd < 0 || !ep_write_whole(fd, bytes, size))
        abort();
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    gcd_heap dump;
    if (gcd_heap_load(&dump, path, &(gcd_load_options){.addresses = true, .fields = true}, NULL))
        view(path, &dump);
    gcd_heap_free(&dump);
    close(fd);
    return 0;
}
