#include "gcdump/collect/memory_need.h"

#include <stdio.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

/* The collection and the sessions take this, outside the buffer. */
#define OVERHEAD (GCD_LEAST_ROOM - GCD_LEAST_BUFFER)
/* The GC's own threshold is 90%, which a busy process can reach before the dump starts. */
#define COMPACTING_LOAD 0.85

/* What the dump takes from the target's memory. In whole megabytes, so that a message's figures add up. */
typedef struct memory_need {
    uint64_t references, host_spool, our_spool, overhead, buffer;
} memory_need;

static uint64_t megabytes_up(uint64_t bytes)
{
    return (bytes + GCD_MB - 1) / GCD_MB;
}

/* Close to its limit the GC compacts, which copies the young generations' survivors to fresh memory. */
static uint64_t collection_bytes(const gcd_situation *situation)
{
    const gcd_memory_room *room = &situation->room;
    bool compacts = room->free_bytes < gcd_scaled(room->limit_bytes, 1 - COMPACTING_LOAD);
    return OVERHEAD + (compacts ? situation->size.young_bytes : 0);
}

static memory_need need_with_buffer(const gcd_situation *situation, uint64_t buffer)
{
    const gcd_estimate *estimate = &situation->estimate;
    bool shares_spool = situation->spool.in_memory && situation->room.shared;
    return (memory_need){
        .references = megabytes_up(estimate->reference_bytes),
        .host_spool = situation->host_spool_in_memory ? megabytes_up(estimate->host_spool_bytes) : 0,
        .our_spool = shares_spool ? megabytes_up(estimate->trace_bytes) : 0,
        .overhead = megabytes_up(collection_bytes(situation)),
        .buffer = megabytes_up(buffer),
    };
}

static uint64_t total_bytes(memory_need need)
{
    return (need.references + need.host_spool + need.our_spool + need.overhead + need.buffer) * GCD_MB;
}

uint64_t gcd_room_for_buffer(const gcd_situation *situation)
{
    uint64_t taken = total_bytes(need_with_buffer(situation, 0));
    uint64_t free_bytes = situation->room.free_bytes;
    if (!situation->room.known)
        return UINT64_MAX;
    return free_bytes > taken ? gcd_scaled(free_bytes - taken, GCD_USABLE_SHARE) : 0;
}

static void list_need(ep_buffer *list, uint64_t megabytes, const char *purpose)
{
    if (megabytes > 0)
        ep_buffer_printf(list, "%s%s MB for %s", list->size ? ", " : "", gcd_count_text(megabytes).text,
                         purpose);
}

static void state_shortage(const gcd_situation *situation, memory_need need, ep_error *objection)
{
    const gcd_memory_room *room = &situation->room;
    char parts[320] = "";
    ep_buffer list = ep_buffer_over(parts, sizeof parts - 1);
    list_need(&list, need.references,
              situation->size.basis == GCD_BASIS_SURVEY ? "a copy of its largest object's references"
                                                        : "a copy of what may be one array of references");
    list_need(&list, need.host_spool, "its own spool, which is in memory");
    list_need(&list, need.our_spool, "the spool, which is in memory");
    list_need(&list, need.buffer, "events");
    list_need(&list, need.overhead, "the collection");
    char bound[80] = "on the machine";
    if (room->bound_bytes)
        (void)snprintf(bound, sizeof bound, "under its %s of %s", room->throttles ? "memory.high" : "limit",
                       gcd_bytes_text(room->bound_bytes).text);
    ep_error_set(objection, EP_E_LIMIT,
                 "the dump would likely get the process %s: it needs up to %s MB more memory (%s), and %s MB "
                 "is free %s",
                 room->throttles ? "throttled to a standstill" : "killed",
                 gcd_count_text(total_bytes(need) / GCD_MB).text, parts,
                 gcd_count_text(room->free_bytes / GCD_MB).text, bound);
}

static void advise_on_shortage(const gcd_situation *situation, memory_need need, gcd_plan *plan)
{
    ep_error *objection = &plan->objection;
    uint64_t free_bytes = situation->room.free_bytes;
    bool only_buffer_is_short = total_bytes(need_with_buffer(situation, GCD_LEAST_BUFFER)) <= free_bytes;
    if (situation->readable)
        ep_error_advise(objection, GCD_REMEDY_MEMORY_METHOD ", which adds nothing to the process");
    else if (need.our_spool > 0)
        ep_error_advise(objection, "take a folder on a disk and " GCD_REMEDY_SPOOL);
    else if (need.host_spool > 0)
        ep_error_advise(objection, "restart it with GCDUMP_SPOOL_DIR set to a folder on a disk");
    else if (situation->unreadable.status == EP_E_SYSTEM)
        ep_error_advise(objection, "give it more memory, or let gcdump trace it (as root, with SYS_PTRACE "
                                   "in a container), so that the heap can be read from outside");
    else
        ep_error_advise(objection, "give it more memory");
    if (only_buffer_is_short && plan->sessions == 1)
        ep_error_advise(objection, GCD_REMEDY_TWO_SESSIONS " needs far less");
    ep_error_advise(objection, "or " GCD_REMEDY_FORCE ", %s",
                    total_bytes(need_with_buffer(situation, plan->buffer_mb * GCD_MB)) <= free_bytes
                        ? "which keeps the buffer within what is free, but may lose part of the dump"
                        : "and risk the process");
}

uint64_t gcd_growth_with_buffer(const gcd_situation *situation, uint64_t buffer)
{
    memory_need need = need_with_buffer(situation, buffer);
    need.our_spool = 0;
    return total_bytes(need);
}

void gcd_check_memory_need(const gcd_situation *situation, uint64_t buffer, gcd_plan *plan)
{
    memory_need need = need_with_buffer(situation, buffer);
    plan->short_of_memory = situation->room.known && total_bytes(need) > situation->room.free_bytes;
    if (!plan->short_of_memory)
        return;
    state_shortage(situation, need, &plan->objection);
    advise_on_shortage(situation, need, plan);
}
