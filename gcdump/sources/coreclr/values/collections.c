#include "gcdump/sources/coreclr/values/collections.h"

#include <string.h>

#include "eventpipe/base/text.h"

enum {
    DEEPEST_TREE = 64,
    MOST_LOCKS = 1 << 16,
    MOST_BASE_CLASSES = 16,
};

typedef struct lister {
    gcd_clr *clr;
    gcd_clr_items *out;
    uint32_t steps;
} lister;

static gcd_clr_value member(const lister *lister, gcd_clr_value owner, const char *name)
{
    return gcd_clr_member(lister->clr, owner, name);
}

/* A negative count is 0. */
static uint64_t count_in(const lister *lister, gcd_clr_value owner, const char *name)
{
    int64_t count = gcd_clr_integer_member(lister->clr, owner, name);
    return count > 0 ? (uint64_t)count : 0;
}

static bool goes_on(lister *lister)
{
    return lister->out->listed < lister->out->capacity && lister->steps++ < GCD_CLR_MOST_STEPS;
}

static void add_at(lister *lister, uint64_t index, gcd_clr_value key, gcd_clr_value value)
{
    lister->out->items[lister->out->listed++] = (gcd_clr_item){index, key, value};
}

static void add(lister *lister, gcd_clr_value value)
{
    add_at(lister, lister->out->listed, (gcd_clr_value){0}, value);
}

/* Where to look for the next item, among `count` slots, if not before `from`. The spread starts at the end of
 * the first part, since a growing collection's first items are the least like the rest. */
static uint64_t next_slot(const lister *lister, uint64_t from, uint64_t count)
{
    const gcd_clr_items *out = lister->out;
    uint64_t part_end = out->spread && out->capacity ? count * (out->listed + 1) / out->capacity : 0;
    return part_end > from ? part_end - 1 : from;
}

/* Item i is at `first` plus i, going round the array; or, backwards, at count - 1 - i. */
static void list_slots(lister *lister, gcd_clr_value array, uint64_t count, uint64_t first, bool backwards)
{
    uint32_t length = gcd_clr_length(lister->clr, array);
    count = lister->out->count = count < length ? count : length;
    for (uint64_t i = 0; (i = next_slot(lister, i, count)) < count && goes_on(lister); i++)
        add_at(lister, i, (gcd_clr_value){0},
               gcd_clr_element_at(lister->clr, array, backwards ? count - 1 - i : (first + i) % length));
}

static void list_array(lister *lister, gcd_clr_value array)
{
    list_slots(lister, array, UINT32_MAX, 0, false);
}

static void list_immutable_array(lister *lister, gcd_clr_value wrapper)
{
    list_array(lister, member(lister, wrapper, "array"));
}

static void list_list(lister *lister, gcd_clr_value list)
{
    list_slots(lister, member(lister, list, "_items"), count_in(lister, list, "_size"), 0, false);
}

static void list_stack(lister *lister, gcd_clr_value stack)
{
    list_slots(lister, member(lister, stack, "_array"), count_in(lister, stack, "_size"), 0, true);
}

static void list_queue(lister *lister, gcd_clr_value queue)
{
    list_slots(lister, member(lister, queue, "_array"), count_in(lister, queue, "_size"),
               count_in(lister, queue, "_head"), false);
}

static void list_sorted_list(lister *lister, gcd_clr_value list)
{
    gcd_clr_items *out = lister->out;
    list_slots(lister, member(lister, list, "values"), count_in(lister, list, "_size"), 0, false);
    for (size_t i = 0; i < out->listed; i++)
        out->items[i].key =
            gcd_clr_element_at(lister->clr, member(lister, list, "keys"), out->items[i].index);
}

/* A dictionary or a hash set. A free entry's link is below -1. */
static void list_entries(lister *lister, gcd_clr_value table)
{
    bool has_keys = lister->out->has_keys;
    gcd_clr_value entries = member(lister, table, "_entries");
    uint64_t used = count_in(lister, table, "_count"), freed = count_in(lister, table, "_freeCount");
    lister->out->count = used > freed ? used - freed : 0;
    for (uint64_t i = 0; (i = next_slot(lister, i, used)) < used && goes_on(lister); i++) {
        gcd_clr_value entry = gcd_clr_element_at(lister->clr, entries, i);
        if (!entry.kind)
            return;
        if (gcd_clr_integer_member(lister->clr, entry, has_keys ? "next" : "Next") >= -1)
            add_at(lister, lister->out->listed, member(lister, entry, "key"),
                   member(lister, entry, has_keys ? "value" : "Value"));
    }
}

static void list_linked_list(lister *lister, gcd_clr_value list)
{
    lister->out->count = count_in(lister, list, "count");
    gcd_clr_value node = member(lister, list, "head");
    for (; node.type && lister->out->listed < lister->out->count && goes_on(lister);
         node = member(lister, node, "next"))
        add(lister, member(lister, node, "item"));
}

static void list_sorted_set(lister *lister, gcd_clr_value set)
{
    gcd_clr_value ancestors[DEEPEST_TREE], node = member(lister, set, "root");
    size_t depth = 0;
    lister->out->count = count_in(lister, set, "count");
    while ((node.type ? depth < DEEPEST_TREE : depth > 0) && goes_on(lister)) {
        if (node.type) {
            ancestors[depth++] = node;
            node = member(lister, node, "Left");
        } else {
            add(lister, member(lister, ancestors[--depth], "Item"));
            node = member(lister, ancestors[depth], "Right");
        }
    }
}

static void list_sorted_dictionary(lister *lister, gcd_clr_value dictionary)
{
    list_sorted_set(lister, member(lister, dictionary, "_set"));
    for (gcd_clr_item *item = lister->out->items; item < lister->out->items + lister->out->listed; item++) {
        item->key = member(lister, item->value, "key");
        item->value = member(lister, item->value, "value");
    }
}

static void list_concurrent_dictionary(lister *lister, gcd_clr_value dictionary)
{
    gcd_clr *clr = lister->clr;
    gcd_clr_value tables = member(lister, dictionary, "_tables"),
                  buckets = member(lister, tables, "_buckets");
    gcd_clr_value counts = member(lister, tables, "_countPerLock");
    for (uint32_t i = 0; i < gcd_clr_length(clr, counts) && i < MOST_LOCKS; i++)
        lister->out->count += (uint32_t)gcd_clr_integer(clr, gcd_clr_element_at(clr, counts, i));
    for (uint32_t i = 0; i < gcd_clr_length(clr, buckets) && goes_on(lister); i++) {
        gcd_clr_value node = member(lister, gcd_clr_element_at(clr, buckets, i), "_node");
        for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, node.address) && goes_on(lister);
             node = member(lister, node, "_next"))
            add_at(lister, lister->out->listed, member(lister, node, "_key"), member(lister, node, "_value"));
    }
}

/* Each segment is a ring. Freezing one adds twice its length to its tail. */
static void list_concurrent_queue(lister *lister, gcd_clr_value queue)
{
    gcd_clr *clr = lister->clr;
    gcd_clr_value segment = member(lister, queue, "_head");
    for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, segment.address);
         segment = member(lister, segment, "_nextSegment")) {
        gcd_clr_value slots = member(lister, segment, "_slots"),
                      ends = member(lister, segment, "_headAndTail");
        uint32_t length = gcd_clr_length(clr, slots),
                 head = (uint32_t)gcd_clr_integer_member(clr, ends, "Head");
        uint32_t count = (uint32_t)gcd_clr_integer_member(clr, ends, "Tail") - head -
                         (count_in(lister, segment, "_frozenForEnqueues") ? 2 * length : 0);
        if (count > length)
            continue;
        lister->out->count += count;
        for (uint32_t i = 0; i < count && goes_on(lister); i++)
            add(lister, member(lister, gcd_clr_element_at(clr, slots, (head + i) % length), "Item"));
    }
}

static const struct {
    const char *name, *field; /* The field tells it from the types that are nested in it. */
    void (*list)(lister *lister, gcd_clr_value collection);
    bool has_keys;
} kinds[] = {
    {"Generic.List<", "_items", list_list, false},
    {"Generic.Dictionary<", "_entries", list_entries, true},
    {"Generic.HashSet<", "_entries", list_entries, false},
    {"Generic.Queue<", "_head", list_queue, false},
    {"Generic.Stack<", "_array", list_stack, false},
    {"Generic.LinkedList<", "head", list_linked_list, false},
    {"Generic.SortedSet<", "root", list_sorted_set, false},
    {"Generic.SortedDictionary<", "_set", list_sorted_dictionary, true},
    {"Generic.SortedList<", "values", list_sorted_list, true},
    {"Concurrent.ConcurrentDictionary<", "_tables", list_concurrent_dictionary, true},
    {"Concurrent.ConcurrentQueue<", "_head", list_concurrent_queue, false},
    {"Immutable.ImmutableArray<", "array", list_immutable_array, false},
    {"ArrayList", "_items", list_list, false},
};

bool gcd_clr_list_items(gcd_clr *clr, gcd_clr_value collection, gcd_clr_items *items)
{
    static const char space[] = "System.Collections.";
    lister lister = {.clr = clr, .out = items};
    items->count = items->listed = 0;
    items->has_keys = false;
    const gcd_clr_type *type = collection.type;
    if (type && type->rank > 0) {
        list_array(&lister, collection);
        return true;
    }
    for (int depth = 0; type && depth < MOST_BASE_CLASSES; depth++) {
        const char *name =
            gcd_clr_name_starts(clr, type, space) ? gcd_clr_type_name(clr, type) + strlen(space) : "";
        for (size_t i = 0; *name && i < EP_COUNT_OF(kinds); i++) {
            if (ep_starts_with(name, kinds[i].name) && gcd_clr_field_named(clr, type, kinds[i].field)) {
                items->has_keys = kinds[i].has_keys;
                collection.type = type;
                kinds[i].list(&lister, collection);
                return true;
            }
        }
        type = type->parent ? gcd_clr_type_at(clr, type->parent) : NULL;
    }
    return false;
}
