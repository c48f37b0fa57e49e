/* Reads what each managed thread adds to a snapshot: its allocation context, its statics and its stack.
 *
 * Telling which words of a stack are references takes the runtime's own unwinder. So every word that points
 * into a region counts, which misses nothing, and may add an object that a stale word still points to. */
#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"

#define PAGE 4096U
#define RED_ZONE 128U /* Below the stack pointer, where a leaf function may keep values. */
#define SIGNAL_STACK_SIZE ((uint64_t)64 << 10)
#define MAX_STACK_SIZE ((uint64_t)1 << 30)

typedef struct stack_bounds {
    uint64_t top, bottom;
} stack_bounds;

typedef struct scanning {
    gcd_clr_snapshot *snapshot;
    gcd_address_space *space;
    const gcd_clr_profile *profile;
    gcd_registers *registers; /* By stack pointer. A thread_id of 0 marks those that have been scanned. */
    size_t register_count;
    ep_id_map by_id;
    size_t stack_count; /* That were found with their stack pointer in them. */
} scanning;

/* The GC keeps room for one more object after a context's limit. */
static void read_context(const scanning *scan, uint64_t thread)
{
    gcd_clr_snapshot *snapshot = scan->snapshot;
    uint64_t holder = scan->profile->thread_locals
                          ? gcd_space_u64(scan->space, thread + scan->profile->thread_locals)
                          : thread;
    gcd_clr_context context;
    if (!holder ||
        !gcd_space_read(scan->space, holder + scan->profile->thread_context, &context, sizeof context) ||
        context.start > context.end || (context.start | context.end) % 8)
        return;
    const gcd_clr_region *region = gcd_clr_gc_region_at(&snapshot->gc, context.start);
    if (!region || context.end > region->end)
        return;
    context.end += GCD_CLR_MIN_OBJECT_SIZE;
    if (ep_array_reserve(&snapshot->contexts, &snapshot->context_capacity, snapshot->context_count + 1,
                         sizeof context))
        snapshot->contexts[snapshot->context_count++] = context;
    else
        snapshot->failed = true;
}

static void scan_words(const scanning *scan, const uint64_t *words, size_t count, uint32_t thread_id)
{
    gcd_clr_snapshot *snapshot = scan->snapshot;
    const gcd_clr_gc *gc = &snapshot->gc;
    uint64_t low = gc->regions[0].start, high = gc->regions[gc->region_count - 1].end;
    for (size_t i = 0; i < count; i++)
        if (words[i] >= low && words[i] < high && gcd_clr_gc_region_at(gc, words[i]))
            gcd_clr_snapshot_add_root(
                snapshot,
                (gcd_clr_root){.address = words[i], .kind = GCD_CLR_ROOT_STACK, .thread_id = thread_id});
}

/* Goes on past what cannot be read, and returns how many bytes that was. */
static uint64_t scan_memory(const scanning *scan, uint64_t start, uint64_t end, uint32_t thread_id)
{
    const gcd_memory_source *source = gcd_space_source(scan->space);
    uint64_t words[4096], unread = 0;
    for (uint64_t at = start / 8 * 8; at < end && at >= start / 8 * 8 && !scan->snapshot->failed;) {
        size_t wanted = end - at < sizeof words ? end - at : sizeof words;
        size_t size = source->read(source->context, at, words, wanted);
        scan_words(scan, words, size / 8, thread_id);
        at += size;
        uint64_t skipped = size < wanted ? PAGE - at % PAGE : 0;
        at += skipped;
        unread += skipped;
    }
    return unread;
}

static bool holds(stack_bounds stack, const gcd_registers *registers)
{
    return gcd_stack_pointer(registers) >= stack.bottom && gcd_stack_pointer(registers) < stack.top;
}

/* Thread ids differ between PID namespaces, so the stack pointer comes first. It is elsewhere only while
 * the thread handles a signal. */
static gcd_registers *registers_of(const scanning *scan, const gcd_clr_thread *thread, stack_bounds stack)
{
    size_t low = 0, high = scan->register_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (gcd_stack_pointer(&scan->registers[middle]) < stack.bottom)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < scan->register_count && holds(stack, &scan->registers[low]))
        return &scan->registers[low];
    const uint64_t *index = ep_id_map_find(&scan->by_id, thread->os_id);
    return index ? &scan->registers[*index] : NULL;
}

static void scan_stack(scanning *scan, const gcd_clr_thread *thread)
{
    stack_bounds stack;
    gcd_space_read(scan->space, thread->address + scan->profile->thread_stack_top, &stack, sizeof stack);
    gcd_registers *registers = stack.bottom < stack.top ? registers_of(scan, thread, stack) : NULL;
    if (!registers || registers->thread_id == 0)
        return;
    registers->thread_id = 0;
    if (stack.top - stack.bottom > MAX_STACK_SIZE)
        stack.bottom = stack.top - MAX_STACK_SIZE;

    uint32_t id = (uint32_t)thread->os_id;
    uint64_t pointer = gcd_stack_pointer(registers);
    scan_words(scan, registers->values, registers->count, id);
    scan_memory(scan, pointer - RED_ZONE, pointer, id);
    if (holds(stack, registers)) {
        scan->stack_count++;
        if (scan_memory(scan, pointer, stack.top, id) > PAGE)
            scan->snapshot->unread_roots = "a thread's stack";
    } else {
        scan_memory(scan, pointer, pointer + SIGNAL_STACK_SIZE, id);
        scan_memory(scan, stack.bottom, stack.top, id);
    }
}

static int by_stack_pointer(const void *left, const void *right)
{
    uint64_t a = gcd_stack_pointer(left), b = gcd_stack_pointer(right);
    return (a > b) - (a < b);
}

static bool index_registers(scanning *scan, const gcd_registers *threads, size_t count)
{
    scan->registers = calloc(count + 1, sizeof *threads);
    if (!scan->registers)
        return false;
    for (size_t i = 0; i < count; i++)
        if (threads[i].count)
            scan->registers[scan->register_count++] = threads[i];
    qsort(scan->registers, scan->register_count, sizeof *threads, by_stack_pointer);
    for (size_t i = 0; i < scan->register_count; i++)
        if (!ep_id_map_add(&scan->by_id, scan->registers[i].thread_id, i))
            return false;
    return true;
}

bool gcd_clr_snapshot_threads(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                              size_t thread_count, ep_error *error)
{
    gcd_clr_thread *managed;
    size_t count;
    if (!gcd_clr_threads(clr, &managed, &count, error))
        return false;
    scanning scan = {.snapshot = snapshot, .space = gcd_clr_space(clr), .profile = gcd_clr_profile_of(clr)};
    snapshot->failed |= !index_registers(&scan, threads, thread_count);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        if (managed[i].os_id == 0)
            continue;
        read_context(&scan, managed[i].address);
        gcd_clr_snapshot_add_root(snapshot,
                                  (gcd_clr_root){.address = gcd_clr_thread_statics_root(clr, &managed[i]),
                                                 .kind = GCD_CLR_ROOT_THREAD_STATICS,
                                                 .thread_id = (uint32_t)managed[i].os_id});
        scan_stack(&scan, &managed[i]);
    }
    if (scan.stack_count == 0)
        snapshot->unread_roots = "the threads' stacks";
    ep_id_map_free(&scan.by_id);
    free(scan.registers);
    free(managed);
    return true;
}
