#include "gcdump/sources/coreclr/values/value.h"

#include <string.h>

#include "eventpipe/base/text.h"

enum {
    HEADER_SIZE = 8 /* The method table's address. */
};

gcd_clr_value gcd_clr_object(gcd_clr *clr, uint64_t address)
{
    const gcd_clr_type *type = address ? gcd_clr_type_of_object(clr, address) : NULL;
    if (address && (!type || type->is_free))
        return (gcd_clr_value){0};
    return (gcd_clr_value){address, type, GCD_CLR_REFERENCE};
}

gcd_clr_value gcd_clr_unbox(gcd_clr_value value)
{
    if (!gcd_clr_is_object(value) || !value.type->is_value_type || value.type->kind == GCD_CLR_REFERENCE)
        return value;
    return (gcd_clr_value){value.address + HEADER_SIZE, value.type, value.type->kind};
}

/* The runtime reorders a class's own fields, but keeps them after those of its base. */
const gcd_clr_field *gcd_clr_next_field(gcd_clr *clr, const gcd_clr_type *type, const gcd_clr_field *field)
{
    size_t count = 0, owner_end = 0;
    const gcd_clr_field *fields = gcd_clr_fields(clr, type, &count), *next = NULL;
    for (size_t i = 0; field && i < count; i++) {
        if (fields[i].owner != field->owner)
            continue;
        owner_end = i + 1;
        if (fields[i].row > field->row && (!next || fields[i].row < next->row))
            next = &fields[i];
    }
    if (next)
        return next;
    for (size_t i = owner_end; i < count && fields[i].owner == fields[owner_end].owner; i++)
        if (!next || fields[i].row < next->row)
            next = &fields[i];
    return next;
}

static gcd_clr_value referent(gcd_clr *clr, uint64_t slot)
{
    uint64_t address;
    return gcd_space_read(gcd_clr_space(clr), slot, &address, sizeof address) ? gcd_clr_object(clr, address)
                                                                              : (gcd_clr_value){0};
}

gcd_clr_value gcd_clr_field_of(gcd_clr *clr, gcd_clr_value owner, const gcd_clr_field *field)
{
    uint64_t address = owner.address + (owner.kind == GCD_CLR_REFERENCE ? HEADER_SIZE : 0) + field->offset;
    if (field->kind == GCD_CLR_REFERENCE)
        return referent(clr, address);
    return (gcd_clr_value){address, gcd_clr_field_type(clr, field), field->kind};
}

gcd_clr_value gcd_clr_member(gcd_clr *clr, gcd_clr_value owner, const char *name)
{
    const gcd_clr_field *field = owner.type ? gcd_clr_field_named(clr, owner.type, name) : NULL;
    return field ? gcd_clr_field_of(clr, owner, field) : (gcd_clr_value){0};
}

uint32_t gcd_clr_length(gcd_clr *clr, gcd_clr_value object)
{
    bool has_length = gcd_clr_is_object(object) && object.type->component_size > 0;
    return has_length ? gcd_space_u32(gcd_clr_space(clr), object.address + HEADER_SIZE) : 0;
}

static gcd_clr_value clr_element_at(gcd_clr *clr, gcd_clr_value array, uint64_t index)
{
    if (index >= gcd_clr_length(clr, array) || array.type->rank == 0)
        return (gcd_clr_value){0};
    uint64_t address =
        array.address + array.type->base_size - HEADER_SIZE + index * array.type->component_size;
    const gcd_clr_type *type = gcd_clr_type_at(clr, array.type->element);
    if (type && type->kind == GCD_CLR_REFERENCE)
        return referent(clr, address);
    return (gcd_clr_value){address, type, type ? type->kind : GCD_CLR_POINTER};
}

unsigned gcd_clr_primitive_size(gcd_clr_element kind)
{
    static const uint8_t sizes[] = {
        [GCD_CLR_BOOLEAN] = 1,     [GCD_CLR_I1] = 1,
        [GCD_CLR_U1] = 1,          [GCD_CLR_CHAR] = 2,
        [GCD_CLR_I2] = 2,          [GCD_CLR_U2] = 2,
        [GCD_CLR_I4] = 4,          [GCD_CLR_U4] = 4,
        [GCD_CLR_R4] = 4,          [GCD_CLR_I8] = 8,
        [GCD_CLR_U8] = 8,          [GCD_CLR_R8] = 8,
        [GCD_CLR_POINTER] = 8,     [GCD_CLR_NATIVE_INT] = 8,
        [GCD_CLR_NATIVE_UINT] = 8, [GCD_CLR_FUNCTION_POINTER] = 8,
    };
    return (size_t)kind < sizeof sizes ? sizes[kind] : 0;
}

int64_t gcd_clr_integer(gcd_clr *clr, gcd_clr_value value)
{
    uint64_t bits = 0;
    unsigned size = gcd_clr_primitive_size(value.kind);
    if (size == 0 || !gcd_space_read(gcd_clr_space(clr), value.address, &bits, size))
        return 0;
    bool is_signed = value.kind == GCD_CLR_I1 || value.kind == GCD_CLR_I2 || value.kind == GCD_CLR_I4;
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

int64_t gcd_clr_integer_member(gcd_clr *clr, gcd_clr_value owner, const char *name)
{
    return gcd_clr_integer(clr, gcd_clr_member(clr, owner, name));
}

bool gcd_clr_name_starts(gcd_clr *clr, const gcd_clr_type *type, const char *start)
{
    const char *name = type ? gcd_clr_type_name(clr, type) : NULL;
    return name && ep_starts_with(name, start);
}

/* The items of arrays and of the framework's common collections, in the order that a foreach gives. */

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
               clr_element_at(lister->clr, array, backwards ? count - 1 - i : (first + i) % length));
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
        out->items[i].key = clr_element_at(lister->clr, member(lister, list, "keys"), out->items[i].index);
}

/* A dictionary or a hash set. A free entry's link is below -1. */
static void list_entries(lister *lister, gcd_clr_value table)
{
    bool has_keys = lister->out->has_keys;
    gcd_clr_value entries = member(lister, table, "_entries");
    uint64_t used = count_in(lister, table, "_count"), freed = count_in(lister, table, "_freeCount");
    lister->out->count = used > freed ? used - freed : 0;
    for (uint64_t i = 0; (i = next_slot(lister, i, used)) < used && goes_on(lister); i++) {
        gcd_clr_value entry = clr_element_at(lister->clr, entries, i);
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
        lister->out->count += (uint32_t)gcd_clr_integer(clr, clr_element_at(clr, counts, i));
    for (uint32_t i = 0; i < gcd_clr_length(clr, buckets) && goes_on(lister); i++) {
        gcd_clr_value node = member(lister, clr_element_at(clr, buckets, i), "_node");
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
            add(lister, member(lister, clr_element_at(clr, slots, (head + i) % length), "Item"));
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
