/* The attachment is a record for each object, in varints: the nodes skipped and the flags; then, if the flags
 * say so, the items and the spare capacity; then the waiters and how many of those are cancelled; then the
 * position; then the limit and how much of it is used. */
#include "gcdump/heap/state.h"

#include "gcdump/heap/packing.h"

#define HAS_POSITION (GCD_STATE_HAS_AWAIT | GCD_STATE_HAS_IL_OFFSET)

bool gcd_has_states(const gcd_graph *graph)
{
    return gcd_find_attachment(&graph->columns, GCD_STATE_ATTACHMENT) != NULL;
}

gcd_state_reader gcd_read_states(const gcd_graph *graph)
{
    const ep_buffer *bytes = gcd_find_attachment(&graph->columns, GCD_STATE_ATTACHMENT);
    return (gcd_state_reader){.in = bytes ? ep_cursor_over(bytes->bytes, bytes->size, 0) : (ep_cursor){0},
                              .node_count = graph->node_count};
}

static uint32_t take_at_most(ep_cursor *in, uint32_t limit)
{
    return (uint32_t)gcd_get_at_most(in, limit, "state");
}

bool gcd_next_state(gcd_state_reader *reader, gcd_state *state)
{
    ep_cursor *in = &reader->in;
    if (ep_cursor_left(in) == 0 || reader->next_node == reader->node_count)
        return false;
    *state = (gcd_state){0};
    state->node = reader->next_node + take_at_most(in, reader->node_count - 1 - reader->next_node);
    state->flags = take_at_most(in, 2 * GCD_STATE_EXPIRES - 1);
    if (state->flags & GCD_STATE_HAS_ITEMS) {
        state->items = take_at_most(in, UINT32_MAX);
        state->capacity = state->items + take_at_most(in, UINT32_MAX - state->items);
    }
    if (state->flags & GCD_STATE_HAS_WAITERS) {
        state->waiters = take_at_most(in, UINT32_MAX);
        state->cancelled_waiters = take_at_most(in, state->waiters);
    }
    if (state->flags & HAS_POSITION)
        state->position = take_at_most(in, INT32_MAX);
    if (state->flags & GCD_STATE_HAS_LIMIT) {
        state->limit = gcd_get_at_most(in, INT64_MAX, "state");
        state->used = gcd_get_at_most(in, state->limit, "state");
    }
    reader->next_node = state->node + 1;
    return ep_cursor_ok(in);
}

static bool has_flags(const gcd_state *state, uint32_t flags)
{
    return (state->flags & flags) == flags;
}

/* No part passes its whole, whatever flags a file holds. */
void gcd_count_state(gcd_state_counts *counts, const gcd_state *state)
{
    bool is_cancelled = has_flags(state, GCD_STATE_COMPLETABLE | GCD_STATE_CANCELLED);
    counts->disposable += has_flags(state, GCD_STATE_DISPOSABLE);
    counts->disposed += has_flags(state, GCD_STATE_DISPOSABLE | GCD_STATE_DISPOSED);
    counts->completable += has_flags(state, GCD_STATE_COMPLETABLE);
    counts->completed += has_flags(state, GCD_STATE_COMPLETABLE | GCD_STATE_COMPLETED) && !is_cancelled;
    counts->cancelled += is_cancelled;
    counts->collections += has_flags(state, GCD_STATE_HAS_ITEMS);
    counts->empty += has_flags(state, GCD_STATE_HAS_ITEMS) && state->items == 0;
    counts->items += state->items;
    counts->capacity += state->capacity;
    counts->waiters += state->waiters;
    counts->cancelled_waiters += state->cancelled_waiters;
    counts->expiring += has_flags(state, GCD_STATE_EXPIRES);
    if (has_flags(state, GCD_STATE_HAS_LIMIT) && state->limit <= UINT64_MAX - counts->limit) {
        counts->limited++;
        counts->limit += state->limit;
        counts->used += state->used;
    }
}

void gcd_put_state(ep_buffer *out, const gcd_state *state, gcd_node *next_node)
{
    ep_buffer_varint(out, state->node - *next_node);
    ep_buffer_varint(out, state->flags);
    if (state->flags & GCD_STATE_HAS_ITEMS) {
        ep_buffer_varint(out, state->items);
        ep_buffer_varint(out, state->capacity > state->items ? state->capacity - state->items : 0);
    }
    if (state->flags & GCD_STATE_HAS_WAITERS) {
        ep_buffer_varint(out, state->waiters);
        ep_buffer_varint(out, state->cancelled_waiters);
    }
    if (state->flags & HAS_POSITION)
        ep_buffer_varint(out, state->position);
    if (state->flags & GCD_STATE_HAS_LIMIT)
        gcd_put_pair(out, state->limit, state->used);
    *next_node = state->node + 1;
}
