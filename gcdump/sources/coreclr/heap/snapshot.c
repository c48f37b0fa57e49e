/* Each managed thread adds its allocation context, its statics and a copy of its stack. */
#include "gcdump/sources/coreclr/heap/snapshot.h"

#include <stdlib.h>

#include "eventpipe/base/id_map.h"
#include "eventpipe/base/search.h"
#include "gcdump/heap/limits.h"

#define PAGE 4096U
#define RED_ZONE 128U /* Below the stack pointer, where a leaf function may keep values. */
#define SIGNAL_STACK_SIZE ((uint64_t)64 << 10)
#define MAX_STACK_SIZE ((uint64_t)1 << 30)
#define THREAD_WORDS 192U
#define MAX_TAIL_CALL_SIZE 65536U
#define MOST_COPIED ((uint64_t)8 << 20) /* Past this, the copies are traced at once. */

typedef struct stack_bounds {
    uint64_t top, bottom;
} stack_bounds;

typedef struct managed_thread {
    gcd_clr_thread thread;
    stack_bounds stack;
    const gcd_registers *registers; /* Or NULL. */
} managed_thread;

typedef struct scanning {
    gcd_clr_snapshot *snapshot;
    gcd_clr *clr;
    gcd_address_space *space;
    const gcd_clr_profile *profile;
    gcd_registers *registers; /* By stack pointer. A thread_id of 0 marks those that have their thread. */
    size_t register_count;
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

/* What cannot be read stays zero. Returns how many bytes that was. */
static uint64_t copy_part(const scanning *scan, gcd_clr_stack part)
{
    gcd_clr_snapshot *snapshot = scan->snapshot;
    const gcd_memory_source *source = gcd_space_source(scan->space);
    uint64_t size = part.count * 8, unread = 0;
    if (snapshot->stack_bytes + size > MOST_COPIED)
        gcd_clr_snapshot_trace_stacks(snapshot, scan->clr);
    part.words = calloc(part.count, sizeof *part.words);
    if (!part.words || !ep_array_reserve(&snapshot->stacks, &snapshot->stack_capacity,
                                         snapshot->stack_count + 1, sizeof part)) {
        free(part.words);
        snapshot->failed = true;
        return 0;
    }
    for (uint64_t done = 0; done < size;) {
        done += source->read(source->context, part.start + done, (uint8_t *)part.words + done, size - done);
        uint64_t skipped = done < size ? PAGE - (part.start + done) % PAGE : 0;
        done += skipped;
        unread += skipped;
    }
    snapshot->stacks[snapshot->stack_count++] = part;
    snapshot->stack_bytes += size;
    return unread;
}

static uint64_t copy_stack(const scanning *scan, gcd_clr_stack part, uint64_t start, uint64_t end)
{
    uint64_t unread = 0;
    for (part.start = start / 8 * 8; part.start < end && end - part.start >= 8 && !scan->snapshot->failed;
         part.start += part.count * 8, part.registers.count = 0) {
        part.count = (end - part.start < MOST_COPIED ? end - part.start : MOST_COPIED) / 8;
        unread += copy_part(scan, part);
    }
    return unread;
}

static bool holds(stack_bounds stack, uint64_t address)
{
    return address >= stack.bottom && address < stack.top;
}

/* A mapping has no holes. Going up never touches the pages below a stack, which would make it grow. */
static bool is_one_mapping(const scanning *scan, uint64_t start, uint64_t end)
{
    const gcd_memory_source *source = gcd_space_source(scan->space);
    uint8_t byte;
    if (end - start > MAX_STACK_SIZE)
        return false;
    for (uint64_t at = start; at < end; at += PAGE)
        if (source->read(source->context, at, &byte, 1) != 1)
            return false;
    return true;
}

/* The registers whose stack pointer is in the thread's stack. musl tells the runtime only how far the main
 * thread's stack, the highest of all, had grown at the start; so that one's bottom may have to move. */
static gcd_registers *registers_in_stack(const scanning *scan, stack_bounds *stack)
{
    size_t low =
        EP_PARTITION_POINT(i, scan->register_count, gcd_stack_pointer(&scan->registers[i]) < stack->top);
    gcd_registers *found = low ? &scan->registers[low - 1] : NULL;
    if (!found || found->thread_id == 0)
        return NULL;
    uint64_t pointer = gcd_stack_pointer(found);
    if (pointer < stack->bottom && low == scan->register_count &&
        is_one_mapping(scan, pointer, stack->bottom))
        stack->bottom = pointer;
    return holds(*stack, pointer) ? found : NULL;
}

static void take_registers(managed_thread *thread, gcd_registers *registers)
{
    if (!registers || registers->thread_id == 0)
        return;
    thread->registers = registers;
    registers->thread_id = 0;
}

/* Thread ids differ between PID namespaces, so stack pointers come first. One is elsewhere only while its
 * thread handles a signal. */
static void match_registers(const scanning *scan, managed_thread *threads, size_t count)
{
    ep_id_map by_id = {0};
    for (size_t i = 0; i < count; i++)
        take_registers(&threads[i], registers_in_stack(scan, &threads[i].stack));
    for (size_t i = 0; i < scan->register_count; i++)
        scan->snapshot->failed |= !ep_id_map_add(&by_id, scan->registers[i].thread_id, i);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *index = ep_id_map_find(&by_id, threads[i].thread.os_id);
        if (index && !threads[i].registers)
            take_registers(&threads[i], &scan->registers[*index]);
    }
    ep_id_map_free(&by_id);
}

/* Without a stack pointer, a stack that is in use at its bottom is followed for as long as it is. */
static uint64_t lowest_in_use(const scanning *scan, stack_bounds stack)
{
    static const uint8_t zeros[PAGE];
    uint8_t page[PAGE];
    while (stack.top - stack.bottom < MAX_STACK_SIZE &&
           gcd_space_read(scan->space, stack.bottom, page, PAGE) && memcmp(page, zeros, PAGE) != 0)
        stack.bottom -= PAGE;
    return stack.bottom;
}

/* Between the two halves of a tail call that needs more stack, its arguments are only in a buffer. The Thread
 * has that buffer's address after that of the dispatching frame, at a place that is known by this shape. */
static void copy_tail_call(const scanning *scan, const managed_thread *found)
{
    uint64_t words[THREAD_WORDS];
    gcd_space_read(scan->space, found->thread.address, words, sizeof words);
    for (size_t i = 0; i + 1 < THREAD_WORDS; i++) {
        struct {
            uint32_t state, size;
            uint64_t description;
        } buffer;
        if (holds(found->stack, words[i]) && !holds(found->stack, words[i + 1]) &&
            gcd_space_read(scan->space, words[i + 1], &buffer, sizeof buffer) && buffer.state == 0 &&
            buffer.size <= MAX_TAIL_CALL_SIZE && buffer.description)
            copy_stack(scan, (gcd_clr_stack){.thread_id = (uint32_t)found->thread.os_id},
                       words[i + 1] + sizeof buffer, words[i + 1] + buffer.size);
    }
}

/* A thread's flag that it runs managed code is followed by the newest record of a transition, which is on its
 * stack. A thread with neither has no managed frame. */
static void scan_stack(const scanning *scan, const managed_thread *found)
{
    uint64_t flag = found->thread.address + scan->profile->thread_transition - sizeof(uint32_t);
    uint64_t transition =
        gcd_space_u64(scan->space, found->thread.address + scan->profile->thread_transition);
    stack_bounds stack = found->stack;
    bool is_in_native_code = gcd_space_u32(scan->space, flag) == 0;
    gcd_clr_stack part = {.thread_id = (uint32_t)found->thread.os_id,
                          .newest_record = holds(stack, transition) ? transition : 0,
                          .is_in_native_code = is_in_native_code};
    if (!found->registers && is_in_native_code && transition == UINT64_MAX)
        return;
    uint64_t pointer = found->registers ? gcd_stack_pointer(found->registers) : 0;
    if (!holds(stack, pointer))
        copy_stack(scan, part, lowest_in_use(scan, stack), stack.top);
    if (!found->registers) {
        scan->snapshot->unread_roots = "a thread's registers";
        return;
    }
    if (!is_in_native_code)
        copy_tail_call(scan, found);
    part.registers = *found->registers;
    if (!holds(stack, pointer)) {
        part.newest_record = 0;
        copy_stack(scan, part, pointer - RED_ZONE, pointer + SIGNAL_STACK_SIZE);
    } else if (copy_stack(scan, part, pointer - RED_ZONE, stack.top) > PAGE + RED_ZONE) {
        scan->snapshot->unread_roots = "a thread's stack";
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
    return true;
}

/* Leaves out those that have not started or have ended. Returns how many are left. */
static size_t read_threads(const scanning *scan, const gcd_clr_thread *listed, size_t count,
                           managed_thread *threads)
{
    size_t kept = 0;
    for (const gcd_clr_thread *thread = listed; thread < listed + count; thread++) {
        if (thread->os_id == 0)
            continue;
        read_context(scan, thread->address);
        gcd_clr_snapshot_add_root(scan->snapshot,
                                  (gcd_clr_root){.address = gcd_clr_thread_statics_root(scan->clr, thread),
                                                 .kind = GCD_CLR_ROOT_THREAD_STATICS});
        stack_bounds stack;
        gcd_space_read(scan->space, thread->address + scan->profile->thread_stack_top, &stack, sizeof stack);
        if (stack.bottom >= stack.top)
            continue;
        if (stack.top - stack.bottom > MAX_STACK_SIZE)
            stack.bottom = stack.top - MAX_STACK_SIZE;
        threads[kept++] = (managed_thread){.thread = *thread, .stack = stack};
    }
    return kept;
}

static bool read_all_threads(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                             size_t thread_count, ep_error *error)
{
    gcd_clr_thread *listed;
    size_t count;
    if (!gcd_clr_threads(clr, &listed, &count, error))
        return false;
    scanning scan = {
        .snapshot = snapshot, .clr = clr, .space = gcd_clr_space(clr), .profile = gcd_clr_profile_of(clr)};
    managed_thread *managed = calloc(count + 1, sizeof *managed);
    snapshot->failed |= !managed || !index_registers(&scan, threads, thread_count);
    count = snapshot->failed ? 0 : read_threads(&scan, listed, count, managed);
    match_registers(&scan, managed, count);
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        scan_stack(&scan, &managed[i]);
        has_any |= managed[i].registers != NULL;
    }
    if (!has_any)
        snapshot->unread_roots = "the threads' stacks";
    free(scan.registers);
    free(managed);
    free(listed);
    return true;
}

/* A finalizer queue is one array, cut into parts by pointers. The last two parts await finalization. */
enum {
    QUEUE_POINTERS = 7,
    FIRST_AWAITING = 4,
};

static bool read_finalizer_queue(gcd_clr_snapshot *snapshot, gcd_address_space *space, uint64_t queue,
                                 uint64_t *entries_left)
{
    uint64_t parts[QUEUE_POINTERS];
    if (!gcd_space_read(space, queue, parts, sizeof parts))
        return false;
    uint64_t start = parts[FIRST_AWAITING], count = (parts[QUEUE_POINTERS - 1] - start) / 8;
    if (count > *entries_left)
        return false;
    *entries_left -= count;
    for (uint64_t i = 0; i < count && !snapshot->failed; i++) {
        gcd_clr_root root = {.kind = GCD_CLR_ROOT_FINALIZER};
        if (!gcd_space_read(space, start + i * 8, &root.address, sizeof root.address))
            return false;
        gcd_clr_snapshot_add_root(snapshot, root);
    }
    return true;
}

static int by_key(const void *left, const void *right)
{
    const gcd_clr_dependent *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static int by_start(const void *left, const void *right)
{
    const gcd_clr_context *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool check_roots(const gcd_clr_snapshot *snapshot, ep_error *error)
{
    if (snapshot->root_count == GCD_MAX_ROOTS || snapshot->dependent_count == GCD_MAX_ROOTS)
        return ep_fail(error, EP_E_LIMIT, "the heap has more roots than the limit of %u", GCD_MAX_ROOTS);
    return !snapshot->failed || ep_fail_memory(error, "the roots");
}

bool gcd_clr_snapshot_take(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                           size_t thread_count, ep_error *error)
{
    gcd_clr_snapshot_free(snapshot);
    if (!gcd_clr_gc_read(clr, &snapshot->gc, error) ||
        !gcd_clr_add_statics(clr, GCD_MOVING_STATICS, &snapshot->statics, &snapshot->static_count, error))
        return false;
    gcd_clr_snapshot_handles(snapshot, clr);
    uint64_t entries_left = GCD_MAX_ROOTS;
    for (uint32_t i = 0; i < snapshot->gc.heap_count; i++)
        if (!read_finalizer_queue(snapshot, gcd_clr_space(clr), snapshot->gc.finalizer_queues[i],
                                  &entries_left))
            snapshot->unread_roots = "the finalizer queue";
    if (!read_all_threads(snapshot, clr, threads, thread_count, error) || !check_roots(snapshot, error))
        return false;
    if (snapshot->dependents)
        qsort(snapshot->dependents, snapshot->dependent_count, sizeof *snapshot->dependents, by_key);
    if (snapshot->contexts)
        qsort(snapshot->contexts, snapshot->context_count, sizeof *snapshot->contexts, by_start);
    return true;
}

bool gcd_clr_snapshot_finish(gcd_clr_snapshot *snapshot, gcd_clr *clr, ep_error *error)
{
    gcd_clr_snapshot_trace_stacks(snapshot, clr);
    return gcd_clr_add_statics(clr, GCD_PINNED_STATICS, &snapshot->statics, &snapshot->static_count, error) &&
           check_roots(snapshot, error);
}

void gcd_clr_snapshot_free(gcd_clr_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->stack_count; i++)
        free(snapshot->stacks[i].words);
    free(snapshot->stacks);
    free(snapshot->frames);
    free(snapshot->frame_nodes);
    gcd_clr_gc_free(&snapshot->gc);
    free(snapshot->roots);
    free(snapshot->handles.pins);
    free(snapshot->dependents);
    free(snapshot->contexts);
    free(snapshot->statics);
    *snapshot = (gcd_clr_snapshot){0};
}
