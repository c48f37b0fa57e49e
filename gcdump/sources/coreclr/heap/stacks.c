/* Finds the roots in the copies of the threads' stacks, and the frames that they are in.
 *
 * Telling which words are live references takes the JIT's tables for each instruction. So every word that
 * points into a region counts, which misses nothing, and may add an object that a stale word still points to.
 * Likewise every word that points into a method keeps that method's owner alive, as its frame would for the
 * GC.
 *
 * Frames only name the roots. Native code between managed frames cannot be unwound, so each word that points
 * into a method is tried as a return address, and leads to a chain of frames. A stale one seldom leads far.
 * Of the chains that do not overlap, those are taken that the runtime's records of its transitions to native
 * code point at, and then the longest. */
#include <elf.h>
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/unwind.h"

enum {
    X64_FRAME_POINTER = 5,
    ARM64_FRAME_POINTER = 29,
    /* A record of a transition, and one that a helper made. */
    RECORD_NEXT = 8,
    HELPER_FUNCTION = 40,
    HELPER_X64_FRAME_POINTER = 104,
    HELPER_ARM64_FRAME_POINTER = 128,
    HELPER_FRAME_REACH = 1024,
    MOST_STALE_IN_CALLEE = 16,
    MOST_ARGUMENTS = 64,
    CONTEXT_REACH = 4096, /* From a frame's end, to the word that tells shared code its type arguments. */
};

/* An address in a method. */
typedef struct site {
    gcd_frame_layout layout;
    bool has_layout;
    const gcd_clr_method *method;
    uint32_t frame; /* In the snapshot. */
} site;

typedef struct candidate {
    const site *site;
    uint64_t slot;      /* Where its return address lies. */
    uint64_t low, end;  /* Of its frame. The end is 0 if it cannot be told. */
    uint64_t pointer;   /* Its frame pointer. */
    size_t next;        /* The first candidate that can follow it. */
    uint64_t own_score; /* Of its chain, and the best that can follow that. */
    uint64_t score;     /* The best of all from this one on. */
    bool is_recorded, returns_to_next;
} candidate;

typedef struct tracing {
    gcd_clr_snapshot *snapshot;
    gcd_clr *clr;
    bool is_x64, has_collectible;
    ep_id_map sites;    /* By address, to pointers. */
    ep_id_map contexts; /* The words that have been tried as type arguments. */

    /* Of one stack. */
    const gcd_clr_stack *stack;
    uint32_t thread_frame;
    uint32_t *owners; /* For each word, its frame in the snapshot. */
    uint32_t register_owners[GCD_FRAME_REGISTERS];
    candidate *candidates;
    size_t count, capacity;
} tracing;

static uint32_t add_frame(gcd_clr_snapshot *snapshot, gcd_clr_frame frame)
{
    snapshot->failed |= !ep_array_reserve(&snapshot->frames, &snapshot->frame_capacity,
                                          snapshot->frame_count + 1, sizeof frame);
    if (snapshot->failed)
        return 0;
    snapshot->frames[snapshot->frame_count] = frame;
    return (uint32_t)snapshot->frame_count++;
}

static void keep_type(const tracing *trace, const gcd_clr_type *type, uint32_t frame)
{
    uint64_t allocator = type ? type->loader_module->loader_allocator : 0;
    if (allocator != trace->clr->core_module->module.loader_allocator)
        gcd_clr_snapshot_add_root(
            trace->snapshot, (gcd_clr_root){.address = allocator, .kind = GCD_CLR_ROOT_CODE, .frame = frame});
}

static void keep_method(const tracing *trace, const gcd_clr_method *method, uint32_t frame)
{
    keep_type(trace, method->owner, frame);
    for (uint32_t i = 0; method->is_generic && trace->has_collectible && i < MOST_ARGUMENTS; i++)
        keep_type(trace, gcd_clr_method_argument(trace->clr, method, i), frame);
    if (method->row == 0)
        gcd_clr_snapshot_add_root(
            trace->snapshot,
            (gcd_clr_root){.address = method->address, .kind = GCD_CLR_ROOT_CODE, .frame = frame});
}

/* NULL unless the address is in a method. */
static site *site_at(tracing *trace, uint64_t address)
{
    site *found;
    gcd_clr_function function;
    if (gcd_clr_recall(&trace->sites, address, &found) ||
        !gcd_clr_function_at(trace->clr, address, &function))
        return found;
    found = gcd_clr_keep(trace->clr, 1, sizeof *found);
    if (!found || !gcd_clr_remember(trace->clr, &trace->sites, address, found))
        return NULL;
    found->method = function.method;
    found->has_layout = gcd_clr_frame_layout(trace->clr, &function, &found->layout);
    found->frame = add_frame(trace->snapshot, (gcd_clr_frame){.method = function.method, .address = address});
    return found;
}

static uint32_t frame_of(const tracing *trace, const site *place)
{
    return place->method->name ? place->frame : trace->thread_frame;
}

static bool is_in_copy(const gcd_clr_stack *stack, uint64_t address)
{
    return (address - stack->start) / 8 < stack->count;
}

static uint64_t word_at(const gcd_clr_stack *stack, uint64_t address)
{
    return is_in_copy(stack, address) ? stack->words[(address - stack->start) / 8] : 0;
}

/* Where the value of a register, by its number in instructions, is among a thread's. */
static unsigned place_of_register(const tracing *trace, unsigned number)
{
    static const uint8_t x64[] = {10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0};
    return !trace->is_x64 ? number : number < sizeof x64 ? x64[number] : GCD_ARM64_REGISTERS - 1;
}

static unsigned frame_pointer(const tracing *trace)
{
    return trace->is_x64 ? X64_FRAME_POINTER : ARM64_FRAME_POINTER;
}

static void add_candidate(tracing *trace, candidate found)
{
    if (!found.site)
        return;
    if (ep_array_reserve(&trace->candidates, &trace->capacity, trace->count + 2, sizeof found))
        trace->candidates[trace->count++] = found;
    else
        trace->snapshot->failed = true;
}

/* A function that keeps a frame pointer saves its caller's just below the return address. */
static void find_candidates(tracing *trace)
{
    const gcd_clr_stack *stack = trace->stack;
    const gcd_registers *registers = &stack->registers;
    trace->count = 0;
    if (registers->count)
        add_candidate(
            trace, (candidate){.site = site_at(trace, registers->values[trace->is_x64 ? 16 : 32]),
                               .low = gcd_stack_pointer(registers),
                               .pointer = registers->values[place_of_register(trace, frame_pointer(trace))]});
    for (size_t i = 0; i < stack->count; i++) {
        uint64_t slot = stack->start + i * 8;
        if (stack->words[i] > UINT16_MAX)
            add_candidate(trace, (candidate){.site = site_at(trace, stack->words[i] - 1),
                                             .slot = slot,
                                             .low = slot + 8,
                                             .pointer = word_at(stack, slot - 8)});
    }
}

static size_t first_candidate_from(const tracing *trace, size_t low, uint64_t slot)
{
    return low + EP_FIRST_FROM(trace->candidates + low, trace->count - low, slot, slot);
}

/* Going up, a frame corrects the guesses of the one that it returns to. */
static void unwind(tracing *trace, size_t index)
{
    candidate *frame = &trace->candidates[index];
    const gcd_frame_layout *layout = &frame->site->layout;
    uint64_t end = (layout->is_from_frame_pointer ? frame->pointer : frame->low) + layout->size;
    uint64_t return_slot = end - layout->saved[GCD_RETURN_ADDRESS];
    frame->next = index + 1;
    if (!frame->site->has_layout || return_slot < frame->low || end % 8 || end <= return_slot ||
        !is_in_copy(trace->stack, end - 8))
        return;
    frame->end = end;
    frame->next = first_candidate_from(trace, index + 1, return_slot);
    candidate *caller = &trace->candidates[frame->next];
    frame->returns_to_next = frame->next < trace->count && caller->slot == return_slot;
    if (!frame->returns_to_next) {
        frame->next = first_candidate_from(trace, frame->next, end);
        return;
    }
    uint32_t saved_pointer = layout->saved[frame_pointer(trace)];
    if (caller->is_recorded)
        return;
    caller->low = end;
    caller->pointer = saved_pointer ? word_at(trace->stack, end - saved_pointer) : frame->pointer;
}

/* In a thread that runs native code, all below the newest record is native. */
static bool is_stale(const tracing *trace, const candidate *frame)
{
    return trace->stack->is_in_native_code && frame->end && frame->end <= trace->stack->newest_record;
}

/* A platform call's record has the caller's stack pointer, return address and frame pointer. The callee saves
 * that address just below, or on arm64 anywhere in its frame. */
static bool find_platform_call(tracing *trace, uint64_t record)
{
    const gcd_clr_stack *stack = trace->stack;
    uint64_t fields = record + trace->clr->profile.call_stack_pointer, low = word_at(stack, fields);
    size_t above = first_candidate_from(trace, 0, low);
    for (size_t i = above; i-- > 0 && above - i <= MOST_STALE_IN_CALLEE && low <= record;) {
        candidate *frame = &trace->candidates[i];
        if (frame->slot && word_at(stack, frame->slot) == word_at(stack, fields + 8)) {
            frame->low = low;
            frame->pointer = word_at(stack, fields + 16);
            return frame->is_recorded = true;
        }
    }
    return false;
}

/* A helper's record has the helper's frame pointer. */
static void find_helper_call(tracing *trace, uint64_t record)
{
    uint64_t field = record + (trace->is_x64 ? HELPER_X64_FRAME_POINTER : HELPER_ARM64_FRAME_POINTER);
    uint64_t slot = word_at(trace->stack, field) + 8;
    candidate *frame = &trace->candidates[first_candidate_from(trace, 0, slot)];
    frame->is_recorded |= frame->slot == slot;
}

static void find_recorded(tracing *trace)
{
    const gcd_clr_stack *stack = trace->stack;
    for (uint64_t record = stack->newest_record, last = 0; record > last && is_in_copy(stack, record);
         last = record, record = word_at(stack, record + RECORD_NEXT))
        if (!find_platform_call(trace, record) && trace->clr->profile.major < 10)
            find_helper_call(trace, record);
}

/* A frame that stands alone, and that no record speaks for, scores nothing. */
static void score(const tracing *trace, candidate *frame)
{
    const uint64_t of_a_record = UINT32_MAX;
    const candidate *next = &trace->candidates[frame->next];
    if (frame->end)
        frame->own_score = (frame->is_recorded ? of_a_record : 0) +
                           (frame->returns_to_next ? 1 + next->own_score : next->score);
    frame->score = frame[1].score;
    if (!is_stale(trace, frame) && frame->own_score > frame->score)
        frame->score = frame->own_score;
}

static void set_owner(tracing *trace, uint64_t address, uint32_t frame)
{
    if (is_in_copy(trace->stack, address))
        trace->owners[(address - trace->stack->start) / 8] = frame;
}

/* A register that a function saves belongs to the nearest caller that saves it too, since that one has used
 * it. `waiting` has, for each register, where the last function saved it. */
static void claim_words(tracing *trace, const candidate *frame, uint64_t waiting[GCD_FRAME_REGISTERS])
{
    const gcd_clr_stack *stack = trace->stack;
    for (uint64_t at = frame->low; at < frame->end; at += 8)
        set_owner(trace, at, frame_of(trace, frame->site));
    for (unsigned i = 0; i < GCD_RETURN_ADDRESS; i++) {
        uint32_t depth = frame->site->layout.saved[i];
        if (!depth)
            continue;
        bool is_in_register = waiting[i] == UINT64_MAX;
        uint64_t value = is_in_register ? stack->registers.values[place_of_register(trace, i)]
                                        : word_at(stack, waiting[i]);
        if (value != word_at(stack, frame->end - depth)) {
            set_owner(trace, waiting[i], frame_of(trace, frame->site));
            if (is_in_register)
                trace->register_owners[i] = frame_of(trace, frame->site);
        }
        waiting[i] = frame->end - depth;
        set_owner(trace, waiting[i], trace->thread_frame);
    }
}

/* The function that is running has the registers that no call preserves. */
static void claim_registers(tracing *trace, const candidate *frame, uint64_t waiting[GCD_FRAME_REGISTERS])
{
    const uint32_t preserved = trace->is_x64 ? 0xF028 : 0x3FF80000;
    for (unsigned i = 0; i < GCD_FRAME_REGISTERS; i++) {
        if (preserved >> i & 1)
            waiting[i] = UINT64_MAX;
        else
            trace->register_owners[i] = frame_of(trace, frame->site);
    }
}

/* Before .NET 10, calls such as Thread.Sleep enter the runtime with references still in registers. The record
 * of the transition is then in the native function's frame, and has its address. */
static void claim_native_saves(const tracing *trace, const candidate *frame,
                               uint64_t waiting[GCD_FRAME_REGISTERS])
{
    uint64_t record = trace->stack->newest_record;
    gcd_frame_layout native;
    if (!trace->is_x64 || trace->clr->profile.major >= 10 || !record || record >= frame->slot ||
        frame->slot - record > HELPER_FRAME_REACH ||
        !gcd_native_frame_layout(trace->clr->space, word_at(trace->stack, record + HELPER_FUNCTION), &native))
        return;
    for (unsigned i = 0; i < GCD_FRAME_REGISTERS; i++)
        waiting[i] = native.saved[i] ? frame->low - native.saved[i] : 0;
}

/* Returns the first candidate that can follow the chain. */
static size_t claim_chain(tracing *trace, candidate *frame)
{
    uint64_t waiting[GCD_FRAME_REGISTERS] = {0};
    /* On arm64 the callee's own words may lie above the return address. */
    if (!trace->is_x64 && frame->low == frame->slot + 8 && frame->pointer > frame->low)
        frame->low = frame->pointer;
    if (frame->slot == 0)
        claim_registers(trace, frame, waiting);
    else if (frame->is_recorded)
        claim_native_saves(trace, frame, waiting);
    for (;; frame = &trace->candidates[frame->next]) {
        if (frame->end)
            claim_words(trace, frame, waiting);
        if (!frame->returns_to_next)
            return frame->next;
    }
}

static void choose_frames(tracing *trace)
{
    candidate *all = trace->candidates;
    all[trace->count] = (candidate){0};
    find_recorded(trace);
    for (size_t i = 0; i < trace->count; i++)
        unwind(trace, i);
    for (size_t i = trace->count; i-- > 0;)
        score(trace, &all[i]);
    for (size_t i = 0; all[i].score;)
        i = all[i].score > all[i + 1].score ? claim_chain(trace, &all[i]) : i + 1;
}

/* Code that is shared between type arguments keeps a method table or a MethodDesc in its frame. */
static void keep_type_arguments(tracing *trace, const candidate *frame)
{
    const gcd_clr_method *method = frame->site->method;
    if (!method->is_generic && !gcd_entry_of_type(method->owner)->argument_count)
        return;
    uint64_t low = frame->end - frame->low > CONTEXT_REACH ? frame->end - CONTEXT_REACH : frame->low;
    for (uint64_t at = low; at < frame->end; at += 8) {
        uint64_t word = word_at(trace->stack, at);
        if (word % 8 || is_in_copy(trace->stack, word) || gcd_clr_gc_region_at(&trace->snapshot->gc, word) ||
            ep_id_map_find(&trace->contexts, word) ||
            !gcd_clr_remember(trace->clr, &trace->contexts, word, NULL))
            continue;
        const gcd_clr_type *type = gcd_clr_type_at(trace->clr, word);
        const gcd_clr_method *exact = type ? NULL : gcd_clr_method_at(trace->clr, word);
        if (exact)
            keep_method(trace, exact, frame_of(trace, frame->site));
        else
            keep_type(trace, type, frame_of(trace, frame->site));
    }
}

static void keep_code(tracing *trace)
{
    uint64_t last = 0;
    for (const candidate *frame = trace->candidates; frame < trace->candidates + trace->count; frame++) {
        if (is_stale(trace, frame))
            continue;
        if (frame->site->method->address != last)
            keep_method(trace, frame->site->method, frame_of(trace, frame->site));
        if (trace->has_collectible && frame->end)
            keep_type_arguments(trace, frame);
        last = frame->site->method->address;
    }
}

static void add_word(const tracing *trace, uint64_t word, uint32_t frame)
{
    const gcd_clr_gc *gc = &trace->snapshot->gc;
    if (word >= gc->regions[0].start && word < gc->regions[gc->region_count - 1].end &&
        gcd_clr_gc_region_at(gc, word))
        gcd_clr_snapshot_add_root(
            trace->snapshot, (gcd_clr_root){.address = word, .kind = GCD_CLR_ROOT_STACK, .frame = frame});
}

static void trace_stack(tracing *trace, const gcd_clr_stack *stack)
{
    trace->stack = stack;
    trace->thread_frame = add_frame(trace->snapshot, (gcd_clr_frame){.thread_id = stack->thread_id});
    trace->owners = malloc((stack->count + 1) * sizeof *trace->owners);
    if (!trace->owners) {
        trace->snapshot->failed = true;
        return;
    }
    for (size_t i = 0; i < stack->count; i++)
        trace->owners[i] = trace->thread_frame;
    for (size_t i = 0; i < GCD_FRAME_REGISTERS; i++)
        trace->register_owners[i] = trace->thread_frame;
    find_candidates(trace);
    if (trace->count) {
        choose_frames(trace);
        keep_code(trace);
    }
    /* On arm64 a function that calls none may leave its return address in the register. */
    const site *caller = stack->registers.count && !trace->is_x64
                             ? site_at(trace, stack->registers.values[GCD_RETURN_ADDRESS] - 1)
                             : NULL;
    if (caller)
        keep_method(trace, caller->method, frame_of(trace, caller));
    /* Callers come first: they hold an object longest, and their callees may have stale copies. */
    for (size_t i = stack->count; i-- > 0;)
        add_word(trace, stack->words[i], trace->owners[i]);
    for (unsigned i = 0; stack->registers.count && i < GCD_FRAME_REGISTERS; i++)
        add_word(trace, stack->registers.values[place_of_register(trace, i)], trace->register_owners[i]);
    free(trace->owners);
}

void gcd_clr_snapshot_trace_stacks(gcd_clr_snapshot *snapshot, gcd_clr *clr)
{
    tracing trace = {.snapshot = snapshot,
                     .clr = clr,
                     .is_x64 = clr->runtime.machine == EM_X86_64,
                     .has_collectible = gcd_clr_has_collectible_modules(clr)};
    if (trace.has_collectible && !gcd_clr_has_code_map(clr))
        snapshot->unread_roots = "the runtime's map of its code";
    for (size_t i = 0; i < snapshot->stack_count; i++) {
        if (!snapshot->failed)
            trace_stack(&trace, &snapshot->stacks[i]);
        free(snapshot->stacks[i].words);
    }
    snapshot->stack_count = snapshot->stack_bytes = 0;
    snapshot->failed |= clr->out_of_memory;
    ep_id_map_free(&trace.sites);
    ep_id_map_free(&trace.contexts);
    free(trace.candidates);
}
