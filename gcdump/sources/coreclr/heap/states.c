/* An object's state comes from two kinds of rule. The framework's types have a row each, which names the
 * fields to read. Any other type tells by the name of a flag, such as "_disposed" or "IsCompleted". A rule
 * whose field a version lacks tells nothing, so none depends on a version. */
#include <ctype.h>
#include <stdlib.h>

#include "gcdump/sources/coreclr/assignability.h"
#include "gcdump/sources/coreclr/heap/steps.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/values/value.h"

enum {
    OBJECT_DATA = 8,
    MOST_NAMED_FLAGS = 6,
    MOST_WAITER_LISTS = 8,
    MOST_CHOICES = 6,
    DEEPEST_WRAPPING = 3,
    MOST_PREFETCHED = 2,
    /* Of the packed states: their buffer grows by doubling, and the writer makes a copy. */
    COPIES = 3,
    ALWAYS_ALLOWED = 1 << 20,
    /* Bounds the links and elements that are followed, since damage can make many objects share a list. */
    STEPS_PER_EDGE = 4,
    LEAST_STEPS = 1 << 24,
};

/* A path is the names of fields, joined by dots. */
typedef struct flag_rule {
    const char *path;
    uint32_t mask; /* 0 is any bit. */
    bool is_inverse;
} flag_rule;

typedef struct state_rule {
    const char *type; /* Without its arguments. The rule holds for its subclasses too. */
    /* `items` is a number, an array of numbers to add up, or another collection. `capacity` is a number or an
     * array. With `parts` both are summed over a linked list, where a part with no `items` is one item. */
    const char *items, *less, *capacity;
    const char *parts, *link;
    bool is_ring; /* `items` and `less` are positions, which wrap. */
    /* Each is a number, an array, or the first of a list that is linked by "Next". */
    const char *waiters[MOST_WAITER_LISTS];
    flag_rule disposed, completed, cancelled;
    /* Of each of these lists the first path counts that leads to an object or a positive number. Without
     * `used`, the limit is on the items. */
    const char *limit[MOST_CHOICES], *used[MOST_CHOICES], *expires[MOST_CHOICES];
    bool has_misleading_flags;
    const char *await; /* The state of an async method, which is negative unless it waits. */
    const char *wraps; /* The object whose state it has. */
} state_rule;

#define GENERIC "System.Collections.Generic."
#define CONCURRENT "System.Collections.Concurrent."
#define CACHING "Microsoft.Extensions.Caching.Memory."
#define THREADING "System.Threading."
#define CHANNEL_READERS \
    "_blockedReaders._array", "_blockedReadersHead", "_waitingReadersTail", "_waitingReadersHead"
#define CHANNEL_WRITERS \
    "_blockedWriters._array", "_blockedWritersHead", "_waitingWritersTail", "_waitingWritersHead"

/* clang-format off */
static const state_rule rules[] = {
    {GENERIC "List", .items = "_size", .capacity = "_items"},
    {GENERIC "Stack", .items = "_size", .capacity = "_array"},
    {GENERIC "Queue", .items = "_size", .capacity = "_array"},
    {GENERIC "Deque", .items = "_size", .capacity = "_array"},
    {GENERIC "PriorityQueue", .items = "_size", .capacity = "_nodes"},
    {GENERIC "Dictionary", .items = "_count", .less = "_freeCount", .capacity = "_entries"},
    {GENERIC "HashSet", .items = "_count", .less = "_freeCount", .capacity = "_entries"},
    {GENERIC "OrderedDictionary", .items = "_count", .capacity = "_entries"},
    {GENERIC "SortedList", .items = "_size", .capacity = "keys"},
    {GENERIC "SortedSet", .items = "count"},
    {GENERIC "SortedDictionary", .items = "_set"},
    {GENERIC "LinkedList", .items = "count"},
    {"System.Collections.ArrayList", .items = "_size", .capacity = "_items"},
    {"System.Collections.Stack", .items = "_size", .capacity = "_array"},
    {"System.Collections.Queue", .items = "_size", .capacity = "_array"},
    {"System.Collections.Hashtable", .items = "_count", .capacity = "_buckets"},
    {"System.Collections.ObjectModel.Collection", .items = "items"},

    {CONCURRENT "ConcurrentDictionary", .items = "_tables._countPerLock", .capacity = "_tables._buckets"},
    {CONCURRENT "ConcurrentStack", .parts = "_head", .link = "_next"},
    {CONCURRENT "ConcurrentQueue", .parts = "_head", .link = "_nextSegment", .is_ring = true,
     .items = "_headAndTail.Tail", .less = "_headAndTail.Head", .capacity = "_slots"},
    {CONCURRENT "SingleProducerSingleConsumerQueue", .parts = "_head", .link = "_next", .is_ring = true,
     .items = "_state._last", .less = "_state._first", .capacity = "_array"},
    {CONCURRENT "ConcurrentBag", .parts = "_workStealingQueues", .link = "_nextQueue",
     .items = "_tailIndex", .less = "_headIndex", .capacity = "_array"},
    {CONCURRENT "BlockingCollection", .items = "_collection", .limit = {"_boundedCapacity"},
     .waiters = {"_occupiedNodes.m_waitCount", "_freeNodes.m_waitCount"}},

    {THREADING "Channels.BoundedChannel", .items = "_items", .completed = {"_doneWriting"},
     .limit = {"_bufferedCapacity"}, .waiters = {CHANNEL_READERS, CHANNEL_WRITERS}},
    {THREADING "Channels.UnboundedChannel", .items = "_items", .completed = {"_doneWriting"},
     .waiters = {CHANNEL_READERS}},
    {THREADING "Channels.UnboundedPrioritizedChannel", .items = "_items", .completed = {"_doneWriting"},
     .waiters = {CHANNEL_READERS}},
    {THREADING "Channels.SingleConsumerUnboundedChannel", .items = "_items", .completed = {"_doneWriting"},
     .waiters = {"_blockedReader", "_waitingReader"}},
    {THREADING "Channels.AsyncOperation", .cancelled = {"_error"}},

    {THREADING "Tasks.Task", .completed = {"m_stateFlags", 0x1200000}, .cancelled = {"m_stateFlags", 0x400000},
     .waiters = {"m_continuationObject._items"}, .await = "StateMachine.<>1__state"},
    {"System.Runtime.CompilerServices.PoolingAsyncValueTaskMethodBuilder+StateMachineBox",
     .await = "StateMachine.<>1__state"},
    {THREADING "Tasks.TaskCompletionSource", .wraps = "_task"},
    {THREADING "CancellationTokenSource", .cancelled = {"_state"}, .waiters = {"_registrations.Callbacks"}},
    {THREADING "SemaphoreSlim", .disposed = {"m_lockObjAndDisposed.Value"},
     .waiters = {"m_waitCount", "m_asyncHead"}},
    {THREADING "ManualResetEventSlim", .disposed = {"m_combinedState", 0x40000000}},
    {THREADING "TimerQueueTimer", .disposed = {"_canceled"}, .has_misleading_flags = true},
    {THREADING "Timer", .wraps = "_timer._timer"},

    {"System.IO.MemoryStream", .items = "_length", .less = "_origin", .capacity = "_capacity",
     .disposed = {"_isOpen", .is_inverse = true}},
    /* A builder is a list of chunks, each a builder that counts only its own characters. */
    {"System.Text.StringBuilder", .items = "m_ChunkLength", .capacity = "m_ChunkChars"},
    {"System.Buffers.ArrayBufferWriter", .items = "_index", .capacity = "_buffer"},
    {"System.Runtime.InteropServices.SafeHandle", .disposed = {"_state", 0x3}},

    {CACHING "MemoryCache", .limit = {"_options._sizeLimit", "_options._sizeLimit.value"},
     .used = {"_coherentState._cacheSize", "_coherentState._cacheSizePadded.Value", "_cacheSize"}},
    /* Disposing of an entry is what adds it. */
    {CACHING "CacheEntry", .has_misleading_flags = true,
     .expires = {"_absoluteExpirationTicks", "_slidingExpiration._ticks", "_tokens._expirationTokens",
                 "AbsoluteExpiration.hasValue", "_absoluteExpiration.hasValue", "_slidingExpiration.hasValue"}},
};
/* clang-format on */

/* In lower case, without underscores and without a prefix such as "m_" or "is". */
static const struct {
    const char *name;
    uint32_t flag;
    bool needs_interface; /* An account may be closed, too. */
} flag_names[] = {
    {"disposed", GCD_STATE_DISPOSED, false},        {"disposedvalue", GCD_STATE_DISPOSED, false},
    {"disposedflag", GCD_STATE_DISPOSED, false},    {"disposecalled", GCD_STATE_DISPOSED, false},
    {"disposesignaled", GCD_STATE_DISPOSED, false}, {"closed", GCD_STATE_DISPOSED, true},
    {"completed", GCD_STATE_COMPLETED, false},      {"complete", GCD_STATE_COMPLETED, false},
    {"finished", GCD_STATE_COMPLETED, false},       {"cancelled", GCD_STATE_CANCELLED, false},
    {"canceled", GCD_STATE_CANCELLED, false},
};

typedef struct named_flag {
    uint32_t offset, size, flag;
} named_flag;

typedef struct gcd_state_plan {
    const state_rule *rule; /* Or NULL. */
    uint32_t flag_count;
    named_flag flags[MOST_NAMED_FLAGS];
} gcd_state_plan;

/* The first name of a path, in one type. Those that have been looked up in an object, or in a struct inside
 * it, are listed from its shape. The list is read with no lock. */
typedef struct gcd_state_member {
    const struct gcd_state_member *next;
    const gcd_clr_type *owner;
    const char *path, *rest;   /* `rest` is NULL after the last name. */
    const gcd_clr_type *inner; /* Of a struct. */
    uint32_t offset;
    gcd_clr_element kind; /* 0 if there is no such field. */
} member;

/* One thread's. */
typedef struct reading {
    gcd_states *all;
    gcd_objects *objects;
    gcd_state *found;
    size_t found_count, found_capacity;
} reading;

/* A live object, or a number. Neither is known if a field on the way is missing; past a null, all is 0. */
typedef struct place {
    bool is_known;
    const uint8_t *object;
    gcd_shape *shape;
    uint32_t number;
    uint64_t positive; /* The number with all its bits, or 0 if it is negative. */
} place;

static place object_at(reading *from, uint64_t address)
{
    const uint8_t *bytes = address ? gcd_live_object(from->objects, address) : NULL;
    gcd_shape *shape = bytes ? gcd_shape_of(&from->objects->shapes, bytes) : NULL;
    return (place){.is_known = true, .object = bytes, .shape = shape};
}

/* The runtime owns it. Out of memory, which the runtime notes, there is no such field. */
static const member *add_member(gcd_shapes *shapes, gcd_shape *shape, const gcd_clr_type *owner,
                                const char *path)
{
    static const member missing;
    char name[32] = "";
    const char *end = strchrnul(path, '.');
    memcpy(name, path, (size_t)(end - path));
    pthread_mutex_lock(&shapes->lock);
    const gcd_clr_field *field = gcd_clr_field_named(shapes->clr, owner, name);
    member *found = gcd_clr_keep(shapes->clr, 1, sizeof *found);
    if (found) {
        *found =
            (member){.next = shape->members, .owner = owner, .path = path, .rest = *end ? end + 1 : NULL};
        if (field) {
            found->offset = field->offset;
            found->kind = field->kind;
            found->inner = field->kind == GCD_CLR_STRUCT ? gcd_clr_field_type(shapes->clr, field) : NULL;
        }
        shape->members = found;
    }
    pthread_mutex_unlock(&shapes->lock);
    return found ? found : &missing;
}

static const member *member_of(reading *from, gcd_shape *shape, const gcd_clr_type *owner, const char *path)
{
    const member *found = atomic_load_explicit(&shape->members, memory_order_acquire);
    while (found && (found->path != path || found->owner != owner))
        found = found->next;
    return found ? found : add_member(&from->objects->shapes, shape, owner, path);
}

static place follow_path(reading *from, place at, const char *path)
{
    const gcd_clr_type *type = at.shape->type;
    for (uint64_t offset = OBJECT_DATA; type;) {
        const member *next = member_of(from, at.shape, type, path);
        offset += next->offset;
        path = next->rest;
        type = path ? next->inner : NULL;
        if (next->kind == GCD_CLR_STRUCT)
            continue;
        unsigned size = next->kind == GCD_CLR_REFERENCE ? 8 : gcd_clr_primitive_size(next->kind);
        uint64_t word = 0;
        if (size == 0 || offset + size + OBJECT_DATA > at.shape->base_size)
            break;
        memcpy(&word, at.object + offset, size);
        if (next->kind != GCD_CLR_REFERENCE)
            return (place){
                .is_known = !path, .number = (uint32_t)word, .positive = word >> (8 * size - 1) ? 0 : word};
        at = object_at(from, word);
        if (!path || !at.object)
            return at;
        type = at.shape->type;
        offset = OBJECT_DATA;
    }
    return (place){0};
}

/* Most paths of most rules are absent. */
static inline place follow(reading *from, place at, const char *path)
{
    return at.shape && path ? follow_path(from, at, path) : (place){0};
}

static bool is_array(place at)
{
    return at.shape && at.shape->type->rank;
}

static bool take_steps(reading *from, uint64_t count)
{
    return atomic_fetch_sub_explicit(&from->all->steps_left, (int64_t)count, memory_order_relaxed) >
           (int64_t)count;
}

/* The address of the first element, if the array's are of this size and there are steps left for all. */
static const uint8_t *elements_of(reading *from, place array, uint32_t size)
{
    bool fits = array.shape->component_size == size && take_steps(from, gcd_object_length(array.object));
    return fits ? array.object + array.shape->base_size - OBJECT_DATA : NULL;
}

static gcd_state state_of(reading *from, place object, unsigned depth);

/* Of one part, or of a whole collection that has none. False if it cannot be told. */
static bool add_items(reading *from, const state_rule *rule, place part, unsigned depth, gcd_state *state)
{
    place items = rule->items ? follow(from, part, rule->items) : (place){.is_known = true, .number = 1};
    place room = follow(from, part, rule->capacity);
    uint32_t capacity = is_array(room) ? gcd_object_length(room.object) : room.number;
    if (items.object && is_array(items)) {
        const uint8_t *counts = elements_of(from, items, sizeof(uint32_t));
        items.is_known = counts != NULL;
        for (size_t i = 0; counts && i < gcd_object_length(items.object); i++) {
            uint32_t count;
            memcpy(&count, counts + i * sizeof count, sizeof count);
            items.number += count;
        }
    } else if (items.object) {
        gcd_state inner = state_of(from, items, depth + 1);
        items = (place){.is_known = inner.flags & GCD_STATE_HAS_ITEMS, .number = inner.items};
        capacity = inner.capacity;
    }
    uint32_t count = items.number - follow(from, part, rule->less).number;
    /* A ring's length is a power of two. Freezing one adds twice that to its tail. */
    if (rule->is_ring && (count &= 2 * capacity - 1) > capacity)
        count -= capacity;
    /* A thread may have been stopped between two writes. */
    count = count > INT32_MAX ? 0 : count;
    state->items += count;
    state->capacity += count > capacity ? count : capacity;
    return items.is_known;
}

static bool count_items(reading *from, const state_rule *rule, place object, unsigned depth, gcd_state *state)
{
    if (!rule->parts)
        return rule->items && add_items(from, rule, object, depth, state);
    place part = follow(from, object, rule->parts);
    for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, (uintptr_t)part.object);
         part = follow(from, part, rule->link))
        if (!take_steps(from, 1) || !add_items(from, rule, part, depth, state))
            return false;
    return part.is_known && !part.object;
}

static void add_waiter(reading *from, place waiter, gcd_state *state)
{
    state->waiters += waiter.object != NULL;
    state->cancelled_waiters += (state_of(from, waiter, DEEPEST_WRAPPING).flags & GCD_STATE_CANCELLED) != 0;
}

static void add_waiters(reading *from, place first, gcd_state *state)
{
    if (is_array(first)) {
        const uint8_t *slots = first.shape->slot_count == 1 ? elements_of(from, first, 8) : NULL;
        for (size_t i = 0; slots && i < gcd_object_length(first.object); i++)
            add_waiter(from, object_at(from, gcd_word_at(slots + i * 8)), state);
        return;
    }
    state->waiters += first.number > INT32_MAX ? 0 : first.number;
    for (place next = first; next.object && take_steps(from, 1);) {
        add_waiter(from, next, state);
        next = follow(from, next, "Next");
        if (next.object == first.object)
            return;
    }
}

static uint32_t with_its_kind(uint32_t flag, bool is_set)
{
    return (flag == GCD_STATE_DISPOSED ? GCD_STATE_DISPOSABLE : GCD_STATE_COMPLETABLE) | (is_set ? flag : 0);
}

static inline uint32_t test_flag(reading *from, place object, const flag_rule *rule, uint32_t flag)
{
    place at = follow(from, object, rule->path);
    bool is_set = at.object || at.number & (rule->mask ? rule->mask : UINT32_MAX);
    return at.is_known ? with_its_kind(flag, is_set != rule->is_inverse) : 0;
}

static place first_set(reading *from, place object, const char *const paths[MOST_CHOICES])
{
    place found = {0};
    for (size_t i = 0; i < MOST_CHOICES && paths[i] && !found.object && !found.positive; i++) {
        place next = follow(from, object, paths[i]);
        found = next.is_known ? next : found;
    }
    return found;
}

static void add_bounds(reading *from, const state_rule *rule, place object, gcd_state *state)
{
    place expiry = first_set(from, object, rule->expires), used = first_set(from, object, rule->used);
    if (expiry.object || expiry.positive)
        state->flags |= GCD_STATE_EXPIRES;
    state->limit = first_set(from, object, rule->limit).positive;
    state->used = used.is_known ? used.positive : state->items;
    state->used = state->used < state->limit ? state->used : state->limit;
    if (state->limit && (used.is_known || state->flags & GCD_STATE_HAS_ITEMS))
        state->flags |= GCD_STATE_HAS_LIMIT;
}

static void set_position(gcd_state *state, uint32_t flag, uint32_t position)
{
    state->flags |= position <= INT32_MAX ? flag : 0;
    state->position = position;
}

/* At the deepest level only an object's own flags are read. */
static gcd_state apply_rule(reading *from, const state_rule *rule, place object, unsigned depth)
{
    gcd_state state = {0};
    if (depth < DEEPEST_WRAPPING) {
        if (rule->wraps)
            return state_of(from, follow(from, object, rule->wraps), depth + 1);
        if (count_items(from, rule, object, depth, &state))
            state.flags = GCD_STATE_HAS_ITEMS;
        for (size_t i = 0; i < MOST_WAITER_LISTS && rule->waiters[i]; i++)
            add_waiters(from, follow(from, object, rule->waiters[i]), &state);
        if (rule->limit[0] || rule->expires[0])
            add_bounds(from, rule, object, &state);
    }
    state.flags |= (state.waiters ? GCD_STATE_HAS_WAITERS : 0U) |
                   test_flag(from, object, &rule->disposed, GCD_STATE_DISPOSED) |
                   test_flag(from, object, &rule->completed, GCD_STATE_COMPLETED) |
                   test_flag(from, object, &rule->cancelled, GCD_STATE_CANCELLED);
    /* A method that has ended has its state cleared. */
    if (depth == 0 && !(state.flags & (GCD_STATE_COMPLETED | GCD_STATE_CANCELLED))) {
        place await = follow(from, object, rule->await);
        set_position(&state, GCD_STATE_HAS_AWAIT, await.is_known ? await.number : UINT32_MAX);
    }
    return state;
}

static uint32_t resume_offset(reading *from, place continuation)
{
    gcd_clr *clr = from->objects->clr;
    uint8_t start[GCD_CLR_DELEGATE_SIZE] = {0};
    memcpy(start, continuation.object, GCD_CLR_MIN_OBJECT_SIZE);
    pthread_mutex_lock(&from->objects->shapes.lock);
    uint64_t key = gcd_clr_callee_key(clr, continuation.shape->type, start);
    const uint64_t *known = ep_id_map_find(&from->all->resume_offsets, key);
    uint32_t offset = known ? (uint32_t)*known : gcd_clr_il_offset(clr, gcd_clr_resume_address(clr, key));
    (void)ep_id_map_add(&from->all->resume_offsets, key, offset); /* Without room it is looked up again. */
    pthread_mutex_unlock(&from->objects->shapes.lock);
    return offset;
}

static gcd_state state_of(reading *from, place object, unsigned depth)
{
    const gcd_state_plan *plan = object.shape ? object.shape->state_plan : NULL;
    gcd_state state = plan && plan->rule ? apply_rule(from, plan->rule, object, depth) : (gcd_state){0};
    for (uint32_t i = 0; plan && i < plan->flag_count; i++) {
        uint64_t word = 0;
        memcpy(&word, object.object + plan->flags[i].offset, plan->flags[i].size);
        state.flags |= with_its_kind(plan->flags[i].flag, word != 0);
    }
    if (plan && object.shape->type->is_continuation)
        set_position(&state, GCD_STATE_HAS_IL_OFFSET, resume_offset(from, object));
    if (state.flags & GCD_STATE_CANCELLED)
        state.flags &= ~(uint32_t)GCD_STATE_COMPLETED;
    return state;
}

static bool is_type(gcd_clr *clr, const gcd_clr_type *type, const char *definition)
{
    size_t length = strlen(definition);
    const char *name = type ? gcd_clr_type_name(clr, type) : NULL;
    return name && strncmp(name, definition, length) == 0 && (name[length] == '\0' || name[length] == '<');
}

static const state_rule *rule_of(gcd_clr *clr, const gcd_clr_type *type)
{
    for (unsigned depth = 0; type && type->parent && depth < GCD_CLR_MAX_DEPTH; depth++) {
        for (size_t i = 0; i < EP_COUNT_OF(rules); i++)
            if (is_type(clr, type, rules[i].type))
                return &rules[i];
        type = gcd_clr_type_at(clr, type->parent);
    }
    return NULL;
}

static bool is_disposable(gcd_clr *clr, const gcd_clr_type *type)
{
    const gcd_ancestry *ancestry = gcd_clr_ancestry(clr, type);
    for (uint32_t i = 0; ancestry && i < ancestry->count; i++)
        if (is_type(clr, ancestry->ancestors[i].type, "System.IDisposable") ||
            is_type(clr, ancestry->ancestors[i].type, "System.IAsyncDisposable"))
            return true;
    return false;
}

/* Whether a field's name is the word, however it is cased and prefixed. */
static bool is_spelling_of(const char *field, const char *word)
{
    static const char *const prefixes[] = {"", "is", "was", "has", "hasbeen", "already"};
    char letters[32];
    size_t count = 0, length = strlen(word);
    for (field += ep_starts_with(field, "m_") ? 2 : 0; *field && count < sizeof letters; field++)
        if (*field != '_')
            letters[count++] = (char)tolower((unsigned char)*field);
    if (count < length || memcmp(letters + count - length, word, length) != 0)
        return false;
    for (size_t i = 0; i < EP_COUNT_OF(prefixes); i++)
        if (strlen(prefixes[i]) == count - length && memcmp(letters, prefixes[i], count - length) == 0)
            return true;
    return false;
}

/* A number is taken for a flag only where it notes a disposal, as Interlocked needs. Otherwise it may be a
 * count of other things that have completed. */
static uint32_t flag_of_field(gcd_clr *clr, const gcd_clr_type *type, const gcd_clr_field *field)
{
    bool is_number = field->kind >= GCD_CLR_I1 && field->kind <= GCD_CLR_U8;
    for (size_t i = 0; (is_number || field->kind == GCD_CLR_BOOLEAN) && i < EP_COUNT_OF(flag_names); i++) {
        if (!is_spelling_of(field->name, flag_names[i].name))
            continue;
        if (!is_number && !flag_names[i].needs_interface)
            return flag_names[i].flag;
        return flag_names[i].flag == GCD_STATE_DISPOSED && is_disposable(clr, type) ? GCD_STATE_DISPOSED : 0;
    }
    return 0;
}

/* False if the type has no state. */
static bool make_plan(gcd_clr *clr, const gcd_shape *shape, gcd_state_plan *plan)
{
    size_t count;
    const gcd_clr_field *fields = gcd_clr_fields(clr, shape->type, &count);
    *plan = (gcd_state_plan){.rule = count ? rule_of(clr, shape->type) : NULL};
    count = plan->rule && plan->rule->has_misleading_flags ? 0 : count;
    for (size_t i = 0; i < count && plan->flag_count < MOST_NAMED_FLAGS; i++) {
        named_flag found = {OBJECT_DATA + fields[i].offset, gcd_clr_primitive_size(fields[i].kind),
                            flag_of_field(clr, shape->type, &fields[i])};
        if (found.flag && (uint64_t)found.offset + found.size + OBJECT_DATA <= shape->base_size)
            plan->flags[plan->flag_count++] = found;
    }
    return plan->rule || plan->flag_count || shape->type->is_continuation;
}

static bool make_plans(gcd_objects *objects)
{
    for (size_t i = 0; i < objects->shapes.count; i++) {
        gcd_shape *shape = objects->shapes.all[i];
        gcd_state_plan plan;
        if (!shape->is_live || !make_plan(objects->clr, shape, &plan))
            continue;
        shape->state_plan = malloc(sizeof plan);
        if (!shape->state_plan)
            return false;
        *shape->state_plan = plan;
    }
    return true;
}

/* The census. */

/* Most rules read objects that the one at hand refers to, and those are fetched side by side first. */
static void prefetch_targets(const gcd_objects *objects, gcd_seen object)
{
    for (uint32_t i = 0; i < object.shape->slot_count && i < MOST_PREFETCHED; i++) {
        uint64_t target = gcd_word_at(object.bytes + object.shape->offsets[i]);
        const gcd_clr_span *span = target ? gcd_span_at(objects, target) : NULL;
        if (span) {
            __builtin_prefetch(span->bytes + (target - span->start));
            __builtin_prefetch(&objects->cells[gcd_word_number(span, target) / 64]);
        }
    }
}

static bool read_states(void *context, void *scratch, const gcd_seen_batch *batch)
{
    reading *from = scratch;
    from->all = context;
    from->objects = from->all->objects;
    uint16_t chosen[GCD_SEEN_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < batch->live_count; i++) {
        chosen[count] = (uint16_t)i;
        count += batch->live[i].shape->state_plan != NULL;
    }
    if (!ep_array_reserve(&from->found, &from->found_capacity, from->found_count + count + 1,
                          sizeof(gcd_state)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (batch->live[chosen[i]].shape->state_plan->rule)
            prefetch_targets(from->objects, batch->live[chosen[i]]);
    for (size_t i = 0; i < count; i++) {
        gcd_seen seen = batch->live[chosen[i]];
        gcd_state *state = &from->found[from->found_count];
        *state = state_of(from, (place){.is_known = true, .object = seen.bytes, .shape = seen.shape}, 0);
        state->node = batch->first_node + chosen[i];
        from->found_count += state->flags != 0;
    }
    return true;
}

static bool pack_states(void *context, void *scratch)
{
    gcd_states *all = context;
    reading *from = scratch;
    for (size_t i = 0; i < from->found_count && all->packed.size <= all->most_bytes; i++)
        gcd_put_state(&all->packed, &from->found[i], &all->next_node);
    from->found_count = 0;
    return !all->packed.failed;
}

static void release_reading(void *scratch)
{
    free(((reading *)scratch)->found);
}

bool gcd_states_begin(gcd_states *states, gcd_objects *objects, gcd_census_taker *taker, ep_error *error)
{
    *states = (gcd_states){.objects = objects,
                           .steps_left = (int64_t)(LEAST_STEPS + STEPS_PER_EDGE * objects->live.references),
                           .most_bytes = objects->store->free_bytes / COPIES + ALWAYS_ALLOWED};
    *taker = (gcd_census_taker){.context = states,
                                .scratch_size = sizeof(reading),
                                .look = read_states,
                                .commit = pack_states,
                                .release = release_reading};
    for (size_t i = 0; i < objects->snapshot->frame_node_count; i++)
        gcd_put_state(&states->packed, &objects->snapshot->frame_nodes[i], &states->next_node);
    return (make_plans(objects) && !states->packed.failed) || ep_fail_memory(error, "the state of objects");
}

bool gcd_states_finish(gcd_states *states, gcd_columns *columns, ep_error *error)
{
    if (states->packed.size > states->most_bytes) {
        gcd_notify(states->objects->options->observer, GCD_WARNING,
                   "the state of objects is left out, since it needs more memory than is free");
        return true;
    }
    ep_buffer *kept = gcd_add_attachment(columns, GCD_STATE_ATTACHMENT);
    if (!kept)
        return ep_fail_memory(error, "the state of objects");
    *kept = states->packed;
    states->packed = (ep_buffer){0};
    return true;
}

void gcd_states_free(gcd_states *states)
{
    ep_id_map_free(&states->resume_offsets);
    ep_buffer_free(&states->packed);
}
