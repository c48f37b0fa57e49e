/* Reads the heaps once, through a small window, while the process is stopped. A copy would take as much
 * memory as malloc does, and hold its secrets; this keeps the chunks' bounds and the words that may be
 * pointers.
 *
 * When time or memory runs short the words and the bounds are given up, and the totals go on. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/facts.h"
#include "gcdump/sources/malloc/blocks.h"

#define PAGE GCD_AREA_PAGE
#define LEAST_WINDOW ((uint64_t)16 << 10)
#define WINDOW ((uint64_t)256 << 10)
#define LARGEST_STACK ((uint64_t)16 << 20)
#define RED_ZONE 128U
#define LARGEST_SPAN ((uint64_t)UINT32_MAX * 16)
#define MOST_ITEMS ((1U << 30) - 1) /* Words in a span, and blocks in all. */
#define LARGEST_CACHED_CHUNK (GCD_LEAST_CHUNK + 16 * (GCD_CACHE_LISTS - 1))
#define FREE_CHUNK_HEADER 48U     /* malloc_trim keeps this much. */
#define LATER_BYTES_PER_BLOCK 32U /* For its owner, and its places in the queues. */

typedef struct scan {
    gcd_malloc *heaps;
    const gcd_malloc_limits *limits;
    bool is_of_runtime;
    uint64_t last_ns_for_words; /* Or 0. */
    atomic_bool lacks_time, lacks_memory, lacks_roots;
    atomic_bool is_broken, is_late, is_ended;
} scan;

typedef struct reader {
    scan *scan;
    gcd_malloc_span *span;
    bool keeps, has_failed;
    uint64_t start, end; /* Of the window. */
    uint64_t words[WINDOW / 8];
} reader;

void gcd_malloc_lower_detail(gcd_malloc *heaps, gcd_native_detail detail, const char *format, ...)
{
    if (heaps->detail <= detail)
        return;
    char remark[sizeof heaps->remark];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(remark, sizeof remark, format, arguments);
    va_end(arguments);
    GCD_SET_TEXT(heaps->remark, ep_text_of(remark));
    heaps->detail = detail;
}

static int compare_to_span(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const gcd_malloc_span *span = item;
    return (address >= span->end) - (address < span->start);
}

gcd_malloc_span *gcd_malloc_span_at(const gcd_malloc *heaps, uint64_t address)
{
    return bsearch(&address, heaps->spans, heaps->span_count, sizeof *heaps->spans, compare_to_span);
}

uint64_t gcd_resident_bytes_in(const gcd_malloc_span *span, uint64_t start, uint64_t end)
{
    uint64_t bytes = 0;
    for (uint64_t next; start < end; start = next) {
        next = start / PAGE * PAGE + PAGE;
        if (span->pages[(start - span->start) / PAGE] == GCD_PAGE_RESIDENT)
            bytes += (next < end ? next : end) - start;
    }
    return bytes;
}

static bool take_memory(scan *scan, uint64_t bytes)
{
    if (atomic_fetch_add(&scan->heaps->memory_bytes, bytes) + bytes > scan->limits->memory_bytes)
        scan->lacks_memory = true;
    return !scan->lacks_memory;
}

static bool grow(reader *in, void *items, size_t *capacity, size_t item_size, size_t later_size)
{
    size_t before = *capacity;
    if (before >= MOST_ITEMS / 2 || !ep_array_reserve(items, capacity, before + 1, item_size))
        in->scan->lacks_memory = true;
    return in->keeps = take_memory(in->scan, (*capacity - before) * (item_size + later_size));
}

static inline void begin_block(reader *in, uint64_t address, gcd_block_state state)
{
    gcd_malloc_span *span = in->span;
    if (in->keeps &&
        (span->block_count < span->block_capacity ||
         grow(in, &span->blocks, &span->block_capacity, sizeof *span->blocks, LATER_BYTES_PER_BLOCK)))
        span->blocks[span->block_count++] =
            (gcd_malloc_block){.offset = (uint32_t)((address - span->start) / 16),
                               .first_word = span->word_count & MOST_ITEMS,
                               .state = state & 3};
}

static inline void keep_word(reader *in, uint64_t word)
{
    gcd_malloc_span *span = in->span;
    if (in->keeps && (span->word_count < span->word_capacity ||
                      grow(in, &span->words, &span->word_capacity, sizeof word, 0)))
        span->words[span->word_count++] = word;
}

static bool may_go_on(reader *in)
{
    scan *scan = in->scan;
    const gcd_malloc_limits *limits = scan->limits;
    uint64_t now = limits->deadline_ns ? ep_now_ns() : 0;
    ep_error ignored;
    if (now > scan->last_ns_for_words)
        scan->lacks_time = true;
    if (now > limits->deadline_ns)
        scan->is_late = true;
    if (limits->may_go_on && !limits->may_go_on(limits->context, &ignored))
        scan->is_ended = true;
    in->keeps = !scan->lacks_time && !scan->lacks_memory;
    in->has_failed |= scan->is_late || scan->is_ended || scan->is_broken;
    return !in->has_failed;
}

static bool is_absent(const gcd_malloc_span *span, uint64_t address)
{
    return span->pages[(address - span->start) / PAGE] == GCD_PAGE_ABSENT;
}

/* The window doubles while the reading goes straight on. What cannot be read is zeros. */
static void move_window(reader *in, uint64_t address)
{
    const gcd_areas *areas = &in->scan->heaps->areas;
    const gcd_malloc_span *span = in->span;
    uint64_t size = address - in->start < in->end - in->start + LEAST_WINDOW ? 2 * (in->end - in->start) : 0;
    size = size < LEAST_WINDOW ? LEAST_WINDOW : size < WINDOW ? size : WINDOW;
    in->start = address / PAGE * PAGE;
    in->end = size < span->end - in->start ? in->start + size : span->end;
    bool reads = may_go_on(in);
    for (uint64_t at = in->start, end; at < in->end; at = end) {
        bool skips = is_absent(span, at);
        for (end = at + PAGE; end < in->end && is_absent(span, end) == skips;)
            end += PAGE;
        uint8_t *bytes = (uint8_t *)in->words + (at - in->start);
        size_t count = skips || !reads ? 0 : areas->read(areas->context, at, bytes, end - at);
        memset(bytes + count, 0, end - at - count);
        if (!skips && reads && count < end - at)
            *(span->heap ? &in->scan->is_broken : &in->scan->lacks_roots) = true;
    }
}

/* The range lies in the span, and is no longer than two pages. */
static inline const uint64_t *words_at(reader *in, uint64_t address, uint64_t size)
{
    if (address < in->start || address + size > in->end)
        move_window(in, address);
    return in->words + (address - in->start) / 8;
}

static inline void keep_pointers(reader *in, const uint64_t *words, size_t count)
{
    const gcd_malloc *heaps = in->scan->heaps;
    const uint64_t low = heaps->low, extent = heaps->extent;
    for (size_t i = 0; i < count; i++)
        if (__builtin_expect(words[i] - low < extent, 0) && gcd_may_point_into_block(heaps, words[i]))
            keep_word(in, words[i]);
}

static void scan_range(reader *in, uint64_t start, uint64_t end)
{
    for (uint64_t next; start < end && in->keeps && !in->has_failed; start = next) {
        next = start / PAGE * PAGE + PAGE;
        next = next < end ? next : end;
        if (!is_absent(in->span, start))
            keep_pointers(in, words_at(in, start, next - start), (next - start) / 8);
    }
}

static void keep_if_cache(reader *in, const uint64_t *data)
{
    gcd_malloc_span *span = in->span;
    gcd_thread_cache cache;
    memcpy(&cache, data, sizeof cache);
    bool has_any = false;
    for (size_t i = 0; i < GCD_CACHE_LISTS; i++) {
        if ((cache.counts[i] == 0) != (cache.heads[i] == 0) || cache.heads[i] % 16)
            return;
        has_any |= cache.counts[i] != 0;
    }
    if (has_any && (span->cache_count < span->cache_capacity ||
                    grow(in, &span->caches, &span->cache_capacity, sizeof cache, 0)))
        span->caches[span->cache_count++] = cache;
}

/* A chunk in a fast bin or a thread's cache looks used. Its first word is its link, which from 2.32 on is
 * mixed with that word's own address. */
static inline void scan_small_chunk(reader *in, uint64_t chunk, const uint64_t *header, uint64_t size)
{
    const gcd_malloc *heaps = in->scan->heaps;
    const uint64_t *data = header + 2;
    size_t count = size / 8 - 1;
    if (size <= LARGEST_CACHED_CHUNK) {
        uint64_t decoded = data[0] ^ (chunk + GCD_CHUNK_HEADER) >> 12;
        if (decoded % 16 == 0 && gcd_may_point_into_block(heaps, decoded))
            keep_word(in, decoded | GCD_WORD_LINK | GCD_WORD_DECODED);
        if (gcd_may_point_into_block(heaps, data[0]))
            keep_word(in, data[0] | GCD_WORD_LINK);
        if (size == GCD_THREAD_CACHE_CHUNK)
            keep_if_cache(in, data);
        data++;
        count--;
    }
    keep_pointers(in, data, count);
}

static void count_free(reader *in, uint64_t chunk, uint64_t size, bool can_be_trimmed)
{
    gcd_malloc_span *span = in->span;
    uint64_t page = in->scan->heaps->areas.page_size;
    begin_block(in, chunk, GCD_BLOCK_UNUSED);
    span->totals.free_bytes += size;
    span->totals.resident_free_bytes += gcd_resident_bytes_in(span, chunk, chunk + size);
    if (can_be_trimmed && size > page)
        span->totals.trimmable_bytes += gcd_resident_bytes_in(
            span, (chunk + FREE_CHUNK_HEADER + page - 1) / page * page, (chunk + size) / page * page);
}

/* A chunk is free if its successor says so, which then also repeats its size. Returns false where the chain
 * breaks. */
static bool walk_heap(reader *in)
{
    gcd_malloc_span *span = in->span;
    const gcd_arena_heap *heap = span->heap;
    const gcd_areas *areas = &in->scan->heaps->areas;
    const uint64_t last = heap->top ? heap->top : heap->end - GCD_CHUNK_HEADER;
    uint64_t at = heap->first_chunk, head = words_at(in, at, GCD_CHUNK_HEADER)[1];
    begin_block(in, span->start, GCD_BLOCK_UNUSED);
    span->totals.cached_bytes = at - (heap->is_main ? at : heap->start);
    for (uint64_t size, next[2]; at < last && !in->has_failed; at += size, head = next[1]) {
        size = head & ~(uint64_t)GCD_CHUNK_FLAGS;
        bool is_fence = !heap->top && at + size == last && size <= GCD_LEAST_CHUNK;
        if (size % 16 || size < (is_fence ? GCD_CHUNK_HEADER : GCD_LEAST_CHUNK) || size > last - at ||
            (head & GCD_CHUNK_MAPPED))
            return false;
        bool is_at_hand = size <= PAGE || (at >= in->start && at + size + sizeof next <= in->end);
        const uint64_t *header = is_at_hand ? words_at(in, at, size + sizeof next) : NULL;
        if (header)
            memcpy(next, header + size / 8, sizeof next);
        else if (!may_go_on(in) || areas->read(areas->context, at + size, next, sizeof next) != sizeof next)
            return false;
        if (!(next[1] & GCD_PREVIOUS_IN_USE)) {
            if (next[0] != size)
                return false;
            count_free(in, at, size, true);
        } else if (is_fence) {
            begin_block(in, at, GCD_BLOCK_UNUSED);
            span->totals.cached_bytes += size;
        } else if (in->keeps) {
            begin_block(in, at, GCD_BLOCK_USED);
            if (header)
                scan_small_chunk(in, at, header, size);
            else
                scan_range(in, at + GCD_CHUNK_HEADER, at + size + 8);
        }
    }
    if (at != last || (head & ~(uint64_t)GCD_CHUNK_FLAGS) != (heap->top ? heap->end - last : 0))
        return false;
    if (heap->top) {
        count_free(in, last, heap->end - last, heap->is_main);
    } else {
        begin_block(in, last, GCD_BLOCK_UNUSED);
        span->totals.cached_bytes += GCD_CHUNK_HEADER;
    }
    uint64_t start = heap->is_main ? heap->first_chunk : heap->start;
    span->totals.used_bytes = heap->end - start - span->totals.free_bytes;
    span->totals.resident_used_bytes =
        gcd_resident_bytes_in(span, start, heap->end) - span->totals.resident_free_bytes;
    return true;
}

/* A mapped chunk is on no list. It starts a page, with no predecessor and a size of whole pages. */
static void walk_private_memory(reader *in)
{
    gcd_malloc_span *span = in->span;
    begin_block(in, span->start, GCD_BLOCK_ROOTS);
    for (uint64_t at = span->start, size; at < span->end && !in->has_failed; at += size) {
        size = PAGE;
        if (is_absent(span, at))
            continue;
        const uint64_t *page = words_at(in, at, PAGE);
        if (page[0] != 0 || page[1] % PAGE != GCD_CHUNK_MAPPED || page[1] < PAGE ||
            page[1] - GCD_CHUNK_MAPPED > span->end - at) {
            size_t stale = span->live_from <= at         ? 0
                           : span->live_from - at < PAGE ? (span->live_from - at) / 8
                                                         : PAGE / 8;
            keep_pointers(in, page + stale, in->keeps ? PAGE / 8 - stale : 0);
            continue;
        }
        size = page[1] - GCD_CHUNK_MAPPED;
        span->totals.mapped_bytes += size;
        span->totals.resident_mapped_bytes += gcd_resident_bytes_in(span, at, at + size);
        begin_block(in, at, GCD_BLOCK_MAPPED);
        scan_range(in, at + GCD_CHUNK_HEADER, at + size);
        begin_block(in, at + size, GCD_BLOCK_ROOTS);
    }
}

static bool scan_span(void *context, void *scratch, size_t job, ep_error *error)
{
    reader *in = scratch;
    in->scan = context;
    in->span = &in->scan->heaps->spans[job];
    in->start = in->end = 0;
    gcd_malloc_span *span = in->span;
    gcd_area_kind kind = span->area->kind;
    if ((kind == GCD_AREA_RUNTIME || kind == GCD_AREA_CODE) != in->scan->is_of_runtime || !may_go_on(in) ||
        (kind != GCD_AREA_PRIVATE && !in->keeps))
        return true;
    size_t page_count = (span->end - span->start) / PAGE;
    take_memory(in->scan, page_count);
    if (!(span->pages = malloc(page_count))) {
        return ep_fail_memory(error, "the heaps of malloc");
    }
    gcd_read_page_states(&in->scan->heaps->areas, span->start, page_count, span->pages);
    if (span->heap) {
        if (!walk_heap(in) && !in->has_failed)
            in->scan->is_broken = true;
    } else if (kind == GCD_AREA_PRIVATE) {
        walk_private_memory(in);
    } else {
        begin_block(in, span->start, GCD_BLOCK_ROOTS);
        scan_range(in, span->start, span->end);
    }
    begin_block(in, span->end, GCD_BLOCK_UNUSED);
    if (!span->heap && !span->totals.mapped_bytes) {
        free(span->pages);
        span->pages = NULL;
        in->scan->heaps->memory_bytes -= page_count;
    }
    return true;
}

static void scan_spans(gcd_malloc *heaps, const gcd_malloc_limits *limits, bool is_of_runtime)
{
    uint64_t now = ep_now_ns();
    scan scan = {.heaps = heaps, .limits = limits, .is_of_runtime = is_of_runtime};
    if (limits->deadline_ns > now)
        scan.last_ns_for_words = now + (limits->deadline_ns - now) / 3 * 2;
    gcd_pipeline spans = {.job_count = heaps->span_count,
                          .threads = limits->threads,
                          .context = &scan,
                          .scratch_size = sizeof(reader),
                          .prepare = scan_span};
    ep_error error;
    if (!gcd_pipeline_run(&spans, &error))
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING, "%s", error.message);
    if (scan.is_ended)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING, "the walk of malloc's heaps was cut short");
    if (scan.is_late)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING,
                                "the limit on the pause left no time for malloc's heaps");
    heaps->may_be_passing |= scan.is_broken;
    if (scan.is_broken)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING,
                                "a heap of malloc's was being changed, or is damaged");
    if (scan.lacks_time)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_TOTALS,
                                "the limit on the pause left no time to follow malloc's blocks");
    if (scan.lacks_memory)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_TOTALS,
                                "following malloc's blocks needs more memory than gcdump may take");
    if (scan.lacks_roots)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_OWNERS, "some of the process's memory could not be read");
}

static bool add_span(gcd_malloc *heaps, uint64_t start, uint64_t end, const gcd_area *area,
                     const gcd_arena_heap *heap)
{
    if (end - start > LARGEST_SPAN)
        gcd_malloc_lower_detail(heaps, heap ? GCD_NATIVE_NOTHING : GCD_NATIVE_OWNERS,
                                "a mapping is too large to be searched");
    if (start == end || end - start > LARGEST_SPAN)
        return true;
    if (!ep_array_reserve(&heaps->spans, &heaps->span_capacity, heaps->span_count + 1, sizeof *heaps->spans))
        return false;
    heaps->spans[heaps->span_count++] =
        (gcd_malloc_span){.start = start, .end = end, .area = area, .heap = heap};
    if (area->kind != GCD_AREA_PRIVATE)
        return true;
    heaps->low = heaps->low ? heaps->low : start;
    heaps->extent = end - heaps->low;
    uint64_t first = start >> GCD_FILTER_GRAIN_BITS, count = ((end - 1) >> GCD_FILTER_GRAIN_BITS) - first + 1;
    for (uint64_t grain = first; grain < first + count && grain < first + (uint64_t)GCD_FILTER_SIZE * 8;
         grain++)
        heaps->filter[grain / 8 % GCD_FILTER_SIZE] |= (uint8_t)(1U << grain % 8);
    return true;
}

static bool list_spans(gcd_malloc *heaps)
{
    const gcd_arena_heap *heap = heaps->arenas.heaps, *heaps_end = heap + heaps->arenas.heap_count;
    for (const gcd_area *area = heaps->areas.all; area < heaps->areas.all + heaps->areas.count; area++) {
        uint64_t at = area->start;
        for (; heap < heaps_end && heap->start < area->end; at = heap++->end)
            if (!add_span(heaps, at, heap->start, area, NULL) ||
                !add_span(heaps, heap->start, heap->end, area, heap))
                return false;
        if (area->kind != GCD_AREA_FILE && !add_span(heaps, at, area->end, area, NULL))
            return false;
    }
    return true;
}

/* A running process's stack starts its area, since a guard or a gap lies below it. A core does not show that.
 */
static void note_stack(gcd_malloc *heaps, uint64_t pointer)
{
    gcd_malloc_span *span = gcd_malloc_span_at(heaps, pointer);
    if (span && !heaps->areas.core && span->start == span->area->start &&
        pointer - span->start < LARGEST_STACK && (!span->live_from || pointer - RED_ZONE < span->live_from))
        span->live_from = pointer - RED_ZONE;
}

static bool keep_registers(gcd_malloc *heaps, const gcd_registers *threads, size_t count)
{
    heaps->registers = calloc(count + 1, sizeof threads->values);
    for (size_t i = 0; heaps->registers && i < count; i++) {
        note_stack(heaps, gcd_stack_pointer(&threads[i]));
        for (uint32_t j = 0; j < threads[i].count; j++)
            heaps->registers[heaps->register_count++] = threads[i].values[j];
    }
    return heaps->registers != NULL;
}

static void explain_no_arena(gcd_malloc *heaps)
{
    static const char *const others[] = {"jemalloc", "mimalloc", "tcmalloc", "snmalloc",
                                         "scudo",    "libasan",  "musl"};
    for (size_t i = 0; i < EP_COUNT_OF(others); i++)
        for (const gcd_area *area = heaps->areas.all; area < heaps->areas.all + heaps->areas.count; area++)
            if (strstr(area->file, others[i]))
                gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING,
                                        "the process allocates with %.100s, whose blocks are not examined",
                                        area->file);
    gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING, "no heap of glibc 2.31 to 2.41 was found");
}

void gcd_malloc_scan(gcd_malloc *heaps, const gcd_registers *threads, size_t thread_count,
                     const gcd_malloc_limits *limits)
{
    heaps->detail = GCD_NATIVE_UNREFERENCED;
    gcd_arena_finding finding = gcd_find_arenas(&heaps->areas, &heaps->arenas);
    heaps->may_be_passing = finding == GCD_ARENAS_DISAGREE;
    if (finding == GCD_ARENAS_NONE)
        explain_no_arena(heaps);
    else if (finding == GCD_ARENAS_DISAGREE)
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING, "malloc's arenas disagree with their heaps");
    else if (finding == GCD_ARENAS_NO_MEMORY || !list_spans(heaps) ||
             !keep_registers(heaps, threads, thread_count))
        gcd_malloc_lower_detail(heaps, GCD_NATIVE_NOTHING, "out of memory for the heaps of malloc");
    else if (!heaps->arenas.all[0].address)
        gcd_malloc_lower_detail(
            heaps, GCD_NATIVE_OWNERS,
            "the core lacks the libraries' data, and so cannot show that nothing refers to a block");
    if (heaps->detail > GCD_NATIVE_NOTHING)
        scan_spans(heaps, limits, false);
}

void gcd_malloc_scan_runtime(gcd_malloc *heaps, const gcd_malloc_limits *limits)
{
    if (heaps->detail >= GCD_NATIVE_OWNERS)
        scan_spans(heaps, limits, true);
}

void gcd_malloc_free(gcd_malloc *heaps)
{
    for (size_t i = 0; i < heaps->span_count; i++) {
        gcd_malloc_span *span = &heaps->spans[i];
        free(span->pages);
        free(span->blocks);
        free(span->words);
        free(span->caches);
        free(span->page_blocks);
    }
    free(heaps->spans);
    free(heaps->registers);
    free(heaps->distances);
    free(heaps->owners);
    free(heaps->has_firm_edge);
    gcd_arenas_free(&heaps->arenas);
    gcd_areas_free(&heaps->areas);
    memset(heaps, 0, sizeof *heaps);
}
