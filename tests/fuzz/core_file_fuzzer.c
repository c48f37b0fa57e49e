/* The headers, notes and segments of a core, in a file and through a pipe. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "gcdump/sources/core/core_file.h"
#include "tests/files/graphs.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/memory/small_core.h"

static void read_as_file(const uint8_t *bytes, size_t size)
{
    bool is_whole;
    int fd = memory_file(bytes, size);
    report(exercise_core(fd, &is_whole));
    close(fd);
}

/* Only the bulk of an array may come back as zeros. */
static void check_kept(const uint8_t *kept, const uint8_t *bytes, size_t size, bool whole_arrays)
{
    static const uint8_t zeros[4096];
    for (size_t at = 0; at < size; at += sizeof zeros) {
        size_t part = MIN(size - at, sizeof zeros);
        check(memcmp(kept + at, bytes + at, part) == 0 ||
              (!whole_arrays && memcmp(kept + at, zeros, part) == 0));
    }
}

static void read_as_stream(const uint8_t *bytes, size_t size)
{
    ep_error error = {0};
    const gcd_piping piping = {.memory_bytes = 8 << 20, .whole_arrays = size % 2};
    gcd_piped_core *piped = gcd_piped_core_open(&piping, &error);
    bool ok = piped != NULL;
    for (size_t at = 0, part = 1 + size % 251; ok && at < size; at += part, part *= 3)
        ok = gcd_piped_core_take(piped, bytes + at, MIN(part, size - at), &error);
    if (!ok || !gcd_piped_core_end(piped, 0, &error)) {
        check(*error.message);
        gcd_piped_core_close(piped);
        return;
    }
    check_kept(gcd_piped_core_bytes(piped), bytes, size, piping.whole_arrays);
    gcd_core core;
    uint8_t start[64];
    if (gcd_core_open_piped(&core, piped, NULL, &error))
        for (size_t i = 0; i < core.segment_count; i++) {
            (void)gcd_core_copy(&core, core.segments[i].start, start, sizeof start);
            (void)gcd_core_copy(&core, core.segments[i].end - 1, start, sizeof start);
        }
    gcd_core_close(&core);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_as_file(bytes, size);
    read_as_stream(bytes, size);
    return 0;
}
