#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/nettrace/reader.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/report/overview.h"
#include "gcdump/sources/trace/catalog.h"
#include "tests/files/graphs.h"

static const gcd_load_options everything = {.addresses = true, .fields = true};

static void touch_field(void *sum, const ep_field *field)
{
    for (size_t i = 0; i < field->text.size; i++)
        *(uint64_t *)sum += field->text.bytes[i];
}

static void read_events(int fd)
{
    uint64_t sum = 0;
    ep_trace_reader *reader = ep_trace_open(fd, NULL);
    ep_trace_event event;
    while (reader && ep_trace_next(reader, &event, NULL) == EP_TRACE_EVENT) {
        for (size_t i = 0; i < event.frame_count; i++)
            sum += ep_trace_frame(ep_trace_about(reader), &event, i);
        ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
        payload.visit = touch_field;
        payload.visit_context = &sum;
        if (event.metadata->heap_event < EP_HEAP_EVENT_COUNT)
            ep_heap_events[event.metadata->heap_event].list_fields(&payload);
        else
            ep_trace_list_fields(event.metadata, &payload);
    }
    ep_trace_close(reader);

    gcd_trace_progress progress;
    gcd_follower *follower = gcd_follower_open(fd, NULL);
    if (follower)
        gcd_follower_poll(follower, &progress, NULL);
    gcd_follower_close(follower);
}

static const char *analyse(gcd_heap *dump)
{
    gcd_totals unrooted;
    gcd_summary summaries[2];
    gcd_leaks leaks;
    if (!gcd_count_unrooted(&dump->graph, &unrooted, NULL) ||
        !gcd_summarise(dump, GCD_SUMMARY_FULL, &summaries[0], NULL))
        return "the analysis failed";
    summaries[1] = summaries[0];
    bool ok = true;
    for (size_t count = 1; count <= EP_COUNT_OF(summaries) && ok; count++) {
        ok = gcd_leaks_find(summaries, count, &(gcd_leaks_options){.min_bytes = 1}, &leaks, NULL);
        if (ok)
            gcd_leaks_free(&leaks);
    }
    gcd_summary_free(&summaries[0]);
    return ok ? NULL : "the search for leaks failed";
}

/* The file that a trace converts to must hold the graph and the verdict that the trace loads as. */
static const char *compare_conversion(int fd, const gcd_heap *loaded)
{
    const char *folder = getenv("TMPDIR");
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/exercise-%d.gcdump", folder ? folder : "/tmp", (int)getpid());
    gcd_conversion conversion;
    gcd_heap converted;
    bool ok = gcd_convert_descriptor(fd, path, NULL, &conversion, NULL) &&
              gcd_heap_load(&converted, path, &everything, NULL);
    unlink(path);
    if (!ok)
        return "a trace that loads does not convert to a file that loads";
    const char *fault = graph_difference(&loaded->graph, &converted.graph);
    if (!fault && converted.facts.verdict.completeness != loaded->facts.verdict.completeness)
        fault = "the verdict changed in the conversion";
    gcd_heap_free(&converted);
    return fault;
}

static const char *exercise(const void *bytes, size_t size, bool is_trace)
{
    int fd = memory_file(bytes, size);
    if (is_trace)
        read_events(fd);
    gcd_heap dump;
    ep_error error = {0};
    const char *fault = NULL;
    if (!gcd_heap_load_descriptor(&dump, fd, &everything, &error))
        fault = error.status == EP_OK || !*error.message ? "a failure has no message" : NULL;
    else
        fault = graph_fault(&dump.graph);
    if (!fault && dump.graph.node_count)
        fault = dump.facts.from_trace ? compare_conversion(fd, &dump) : analyse(&dump);
    gcd_heap_free(&dump);
    close(fd);
    return fault;
}

const char *exercise_trace(const void *bytes, size_t size)
{
    return exercise(bytes, size, true);
}

const char *exercise_gcdump(const void *bytes, size_t size)
{
    return exercise(bytes, size, false);
}
