/* Besides its collection, two things make a runtime grow during a dump. Events wait in its buffer, whose size
 * we choose. And before it reports an object, it copies all of that object's references into one block from
 * malloc, which nothing bounds but the size of the largest collection. So the estimates must never understate
 * that size: whatever we cannot see into is taken for one array of references. */
#include "gcdump/collect/estimate.h"

#include <sys/param.h>

#include "eventpipe/base/thread.h"
#include "gcdump/collect/options.h"

/* A heap of small objects gives about 56 bytes of events for each 43 bytes of memory. */
#define TRACE_PER_DENSE_BYTE 1.3
#define DUMP_PER_TRACE_BYTE 0.42
#define HOST_SPOOL_PER_TRACE_BYTE 0.27
#define DOTNET_PAUSE_NS_PER_TRACE_BYTE 3.0
#define OWN_PAUSE_NS_PER_TRACE_BYTE 1.0
/* The stacks, code and libraries that a core holds of a process that we cannot look into. */
#define USUAL_MAPPED_BYTES (256 * GCD_MB)
#define OUR_OVERHEAD (16 * GCD_MB)
/* For the type tables and metadata of a large application. */
#define NAMING_OVERHEAD (32 * GCD_MB)

enum {
    REFERENCE_SIZE = 8,
    USUAL_OBJECT_SIZE = 43,
    /* From this size on an object is in the large generations. */
    LARGE_OBJECT_SIZE = 85000,
    CONVERSION_BYTES_PER_OBJECT = 8,
    NAMING_BYTES_PER_OBJECT = 11,
    ANALYSIS_BYTES_PER_OBJECT = 64, /* For the densest benchmark; a usual heap takes 46. */
};

gcd_heap_size gcd_size_by_process(uint64_t private_bytes, uint64_t largest_range)
{
    return (gcd_heap_size){
        .basis = private_bytes ? GCD_BASIS_PROCESS : GCD_BASIS_NONE,
        .bytes = private_bytes,
        .dense_bytes = private_bytes,
        .small_bytes = private_bytes,
        .private_bytes = private_bytes,
        .mapped_bytes = private_bytes + USUAL_MAPPED_BYTES,
        .most_references = (largest_range ? largest_range : private_bytes) / REFERENCE_SIZE,
    };
}

/* A collection that doubles can do so into memory that the GC had free, without the process growing. */
void gcd_size_by_earlier_dump(gcd_heap_size *size, const gcd_earlier_dump *earlier, uint64_t private_bytes)
{
    uint64_t growth = ep_minus(private_bytes, earlier->private_bytes);
    uint64_t dense_then = gcd_scaled(earlier->trace_bytes, 1 / TRACE_PER_DENSE_BYTE);
    size->basis = GCD_BASIS_EARLIER;
    size->dense_bytes = size->small_bytes = dense_then + growth;
    size->most_references = MIN(size->most_references, 2 * earlier->references + growth / REFERENCE_SIZE);
}

/* Between collections the small generations only grow. So what the heap holds now, less the least that
 * they held after the last one, bounds the large objects, those allocated since included. */
void gcd_size_by_counters(gcd_heap_size *size, const gcd_gc_counters *counters)
{
    uint64_t free_space = gcd_scaled(counters->small_generations_bytes + counters->large_generations_bytes,
                                     counters->free_share);
    uint64_t large = ep_minus(counters->heap_bytes, ep_minus(counters->small_generations_bytes, free_space));
    if (size->basis == GCD_BASIS_NONE)
        *size = gcd_size_by_process(MAX(counters->working_set_bytes, counters->heap_bytes), 0);
    size->basis = GCD_BASIS_COUNTERS;
    size->small_bytes =
        MIN(size->small_bytes,
            ep_minus(counters->heap_bytes, ep_minus(counters->large_generations_bytes, free_space)));
    size->young_bytes = counters->young_bytes;
    size->bytes = MIN(size->bytes, counters->heap_bytes);
    size->dense_bytes = MIN(size->dense_bytes, counters->heap_bytes);
    size->most_references = MIN(size->most_references, MAX(large, LARGE_OBJECT_SIZE) / REFERENCE_SIZE);
}

gcd_heap_size gcd_size_by_survey(const gcd_heap_survey *survey)
{
    const uint64_t *generations = survey->generation_bytes;
    uint64_t young = generations[0] + generations[1];
    return (gcd_heap_size){
        .basis = GCD_BASIS_SURVEY,
        .bytes = survey->heap_bytes,
        .dense_bytes = young + generations[2] + survey->large_reference_count * REFERENCE_SIZE,
        .most_references = MAX(survey->largest_reference_count, LARGE_OBJECT_SIZE / REFERENCE_SIZE),
        .young_bytes = young,
        .small_bytes = young + generations[2],
        .native_bytes = survey->native_bytes,
        .copied_bytes = survey->copied_bytes,
    };
}

uint64_t gcd_likely_objects(const gcd_heap_size *size)
{
    return size->small_bytes / USUAL_OBJECT_SIZE;
}

const char *gcd_basis_text(gcd_basis basis)
{
    static const char *const texts[] = {
        [GCD_BASIS_NONE] = "nothing, since the process does not show in /proc",
        [GCD_BASIS_PROCESS] = "the process's private memory",
        [GCD_BASIS_EARLIER] = "the previous dump and the growth since",
        [GCD_BASIS_COUNTERS] = "the GC's counters",
        [GCD_BASIS_SURVEY] = "the GC's generations and large objects",
    };
    return texts[basis];
}

gcd_estimate gcd_estimate_dump(const gcd_behaviour *behaviour, const gcd_heap_size *size)
{
    uint64_t trace = gcd_scaled(size->dense_bytes, TRACE_PER_DENSE_BYTE);
    bool spools = behaviour->delivery == GCD_DELIVERY_AT_OUR_PACE;
    return (gcd_estimate){
        .trace_bytes = trace,
        .dump_bytes = gcd_scaled(trace, DUMP_PER_TRACE_BYTE),
        .pause_ns = gcd_scaled(trace, spools ? OWN_PAUSE_NS_PER_TRACE_BYTE : DOTNET_PAUSE_NS_PER_TRACE_BYTE),
        .reference_bytes = behaviour->copies_references ? size->most_references * REFERENCE_SIZE : 0,
        .host_spool_bytes = spools ? gcd_scaled(trace, HOST_SPOOL_PER_TRACE_BYTE) : 0,
    };
}

uint64_t gcd_estimate_conversion(uint64_t objects, uint64_t trace_bytes)
{
    return OUR_OVERHEAD + objects * CONVERSION_BYTES_PER_OBJECT +
           gcd_scaled(trace_bytes, DUMP_PER_TRACE_BYTE);
}

/* NativeAOT is named from symbols, for which the whole heap is loaded. */
uint64_t gcd_estimate_naming(const gcd_process_runtime *runtime, uint64_t objects)
{
    bool loads = runtime->kind == GCD_RUNTIME_NATIVE_AOT;
    return NAMING_OVERHEAD + objects * (loads ? ANALYSIS_BYTES_PER_OBJECT : NAMING_BYTES_PER_OBJECT);
}

uint64_t gcd_estimate_analysis(uint64_t objects)
{
    return OUR_OVERHEAD + objects * ANALYSIS_BYTES_PER_OBJECT;
}
