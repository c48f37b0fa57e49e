/* A trace has no checksum, but the GC's own figures in it show a damaged size. */
#include <fcntl.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/sources/trace/catalog.h"
#include "tests/collect/runtimes.h"

static const char *record_trace(const char *version, const char *setting)
{
    const char *path = scratch("t.nettrace");
    child *target = start_dotnet(version, setting, dotnet_program("Facts"), "holes");
    expect_success(run_gcdump("collect", "-p", target->pid_text, "--trace-only", "-o", path));
    expect_success(child_finish(target));
    return path;
}

static void flip(int fd, uint64_t offset, unsigned bit)
{
    uint8_t byte;
    require(ep_pread_whole(fd, &byte, 1, offset + bit / 8) == 1);
    byte ^= (uint8_t)(1U << bit % 8);
    require(ep_pwrite_whole(fd, &byte, 1, offset + bit / 8));
}

/* Of the first object, or of the last, which has no neighbour. */
static uint64_t place_of_size(int fd, bool of_last)
{
    gcd_catalog catalog;
    gcd_facts facts = {0};
    ep_error error;
    require_ok(gcd_catalog_read(&catalog, fd, 0, &facts, &error), error);
    uint64_t record = 0;
    for (const gcd_entry *entry = catalog.entries + catalog.first; entry < catalog.entries + catalog.end;
         entry++)
        if (entry->kind == EP_BULK_NODE && entry->count > 0 && (of_last || !record))
            record =
                entry->offset + (of_last ? entry->count - 1 : 0) * ep_node_record_size(catalog.pointer_size);
    uint64_t place = record + catalog.pointer_size;
    gcd_catalog_free(&catalog);
    return place;
}

static void check_flip(const char *path, bool of_last, unsigned bit, const char *reason)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    uint64_t place = place_of_size(fd, of_last);
    flip(fd, place, bit);
    outcome result = run_gcdump("convert", path, "-o", scratch("d.gcdump"));
    flip(fd, place, bit);
    close(fd);
    assert_contains(expect_status(result, 3).err, reason);
    assert_contains(result.err, "the trace is damaged");
}

TEST(a_flipped_bit_in_a_size_makes_the_dump_incomplete)
{
    for (const char *const *version = WORDS("3.1", "8", "10"); *version; version++) {
        const char *path = record_trace(*version, "DOTNET_gcServer=0");
        assert_true(json_is_true(member(gcdump_json("info", path), "complete")));
        check_flip(path, false, 40, "add up to 1.0 TB, but the GC counted");
        check_flip(path, true, 31, "but the GC counted");
        check_flip(path, false, 17, "would cover their neighbours");
    }
}

TEST(other_collectors_figures_agree_with_their_walks)
{
    for (const char *const *setting = WORDS("DOTNET_gcServer=1", "DOTNET_GCName=libclrgc.so"); *setting;
         setting++)
        assert_true(json_is_true(member(gcdump_json("info", record_trace("10", *setting)), "complete")));
}

TEST_MAIN(CASE(a_flipped_bit_in_a_size_makes_the_dump_incomplete),
          CASE(other_collectors_figures_agree_with_their_walks))
