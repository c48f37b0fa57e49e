/* Follows sampled objects through CoreCLR's collections, in bounded memory, as the events arrive. They may
 * come from several sessions, and need not be in order. */
#ifndef GCD_SURVIVAL_H
#define GCD_SURVIVAL_H

#include "eventpipe/nettrace/reader.h"
#include "gcdump/heap/survivors.h"

#define GCD_MAX_FOLLOWED 8192U

typedef struct gcd_survival gcd_survival;

/* NULL when out of memory. Later, want of memory only costs samples. */
gcd_survival *gcd_survival_new(void);
void gcd_survival_free(gcd_survival *survival);

/* Takes in the reader's current event: a sample, a step of a collection, or part of a rundown. */
void gcd_survival_note(gcd_survival *survival, ep_trace_reader *reader, const ep_trace_event *event,
                       uint64_t arrival_ns);
/* Events of collections were lost before this timestamp. */
void gcd_survival_note_loss(gcd_survival *survival, uint64_t timestamp, uint64_t arrival_ns);
/* Acts on all that happened before the last event that had arrived by then. */
void gcd_survival_settle(gcd_survival *survival, uint64_t arrival_ns);

/* The pauses that listing the survivors has added to the collections so far, in the trace's ticks. */
typedef struct gcd_added_pauses {
    uint64_t total, longest;
} gcd_added_pauses;

gcd_added_pauses gcd_survival_pauses(gcd_survival *survival);

/* How many samples there have been. */
uint64_t gcd_survival_sample_count(const gcd_survival *survival);
/* Whether a stack has an address that no rundown has been searched for. */
bool gcd_survival_lacks_names(const gcd_survival *survival);

/* A rundown has no IL offsets for precompiled code. `find` gives that of an address, or GCD_NO_OFFSET, and is
 * asked about the frames outside the framework that lack one. */
void gcd_survival_find_offsets(gcd_survival *survival, uint32_t (*find)(void *context, uint64_t address),
                               void *context);

/* Appends the attachment GCD_SURVIVORS_ATTACHMENT. */
void gcd_survival_pack(const gcd_survival *survival, uint64_t duration_ns, uint64_t sampled_ns,
                       ep_buffer *out);

#endif
