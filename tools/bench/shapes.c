#include "tools/bench/shapes.h"

#include <stdio.h>

#include "eventpipe/base/error.h"

enum {
    STRING,
    OBJECT_ARRAY,
    NODE,
    CUSTOMER,
    ORDER_LIST,
    ORDER_ARRAY,
    ORDER,
    LINE_ARRAY,
    LINE,
    PRODUCT,
    NAMED_TYPES,
};

enum {
    MANY_TYPES = 100000,
    MANY_STATICS = 50000,
};

/* In the shop, object 0 is the table of customers, and each customer is followed by what it owns. */
enum {
    CUSTOMER_NAME = 1,
    CUSTOMER_LIST,
    CUSTOMER_ARRAY,
    FIRST_ORDER,
    ORDER_OBJECTS = 6, /* Itself, its note, its array and three lines. */
    PRODUCT_PLACE = FIRST_ORDER + 3 * ORDER_OBJECTS,
    CUSTOMER_OBJECTS = PRODUCT_PLACE + 2,
};

void shape_type_name(uint32_t type, char *name, size_t size)
{
    static const char *const names[NAMED_TYPES] = {
        "System.String",
        "System.Object[]",
        "Bench.Node",
        "Shop.Customer",
        "System.Collections.Generic.List`1[Shop.Order]",
        "Shop.Order[]",
        "Shop.Order",
        "Shop.Line[]",
        "Shop.Line",
        "Shop.Product",
    };
    if (type < NAMED_TYPES)
        (void)snprintf(name, size, "%s", names[type]);
    else
        (void)snprintf(name, size, "Bench.Generated.Type%u", type);
}

static uint64_t scramble(uint64_t value)
{
    value = (value + 0x632BE59BD9B4E019U) * 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 31) * 0xD6E8FEB86659FD93U;
    return value ^ value >> 32;
}

/* A Feistel network permutes a power of four, and is applied until the result is in range. */
uint64_t shape_reported(const shape *heap, uint64_t turn, uint64_t count)
{
    if (!heap->is_shuffled)
        return turn;
    unsigned half = (unsigned)(65 - __builtin_clzll(count)) / 2;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        for (uint64_t round = 0; round < 4; round++)
            turn = (turn & mask) << half | ((turn >> half ^ scramble((turn & mask) * 4 + round)) & mask);
    } while (turn >= count);
    return turn;
}

static shaped_object node_to(uint64_t next, uint64_t count)
{
    return (shaped_object){NODE, 32, next < count, {next}};
}

static shaped_object array_of(uint64_t length, uint64_t (*target)(uint64_t edge, uint64_t count),
                              uint64_t count)
{
    return (shaped_object){
        OBJECT_ARRAY, 24 + 8 * length, length, {target(0, count), target(1, count), target(2, count)}};
}

static shaped_object list(uint64_t object, uint64_t count)
{
    return node_to(object + 1, count);
}

static uint64_t next_object(uint64_t edge, uint64_t count)
{
    (void)count;
    return edge + 1;
}

static shaped_object array(uint64_t object, uint64_t count)
{
    return object == 0 ? array_of(count - 1, next_object, count) : node_to(count, count);
}

/* A binary tree, which reaches every object, and one edge more from each to any other. */
static shaped_object tree(uint64_t object, uint64_t count)
{
    uint64_t children = (uint64_t)(2 * object + 1 < count) + (2 * object + 2 < count);
    return (shaped_object){
        NODE, 40, 1 + children, {scramble(object) % count, 2 * object + 1, 2 * object + 2}};
}

static shaped_object random_edges(uint64_t object, uint64_t count)
{
    shaped_object node = tree(object, count);
    for (; node.edge_count < EP_COUNT_OF(node.targets); node.edge_count++)
        node.targets[node.edge_count] = scramble(object + node.edge_count * count) % count;
    return node;
}

static shaped_object many_types(uint64_t object, uint64_t count)
{
    shaped_object node = tree(object, count);
    node.type = (uint32_t)((object < MANY_TYPES ? object : scramble(~object)) % MANY_TYPES);
    return node;
}

static shaped_object many_statics(uint64_t object, uint64_t count)
{
    return node_to(object + MANY_STATICS, count);
}

static uint64_t customer_count(uint64_t count)
{
    return (count - 1) / CUSTOMER_OBJECTS;
}

/* The customers, then the strings that make up the count. */
static uint64_t table_entry(uint64_t edge, uint64_t count)
{
    uint64_t customers = customer_count(count);
    return 1 + (edge < customers ? edge * CUSTOMER_OBJECTS : customers * (CUSTOMER_OBJECTS - 1) + edge);
}

static uint64_t any_customer(uint64_t seed, uint64_t among)
{
    return 1 + scramble(seed) % among * CUSTOMER_OBJECTS;
}

static shaped_object part_of_order(uint64_t object, uint64_t customer, uint64_t count)
{
    uint64_t place = (object - customer - FIRST_ORDER) % ORDER_OBJECTS, order = object - place;
    if (place == 0)
        return (shaped_object){ORDER, 40, 3, {customer, order + 2, order + 1}};
    if (place == 1)
        return (shaped_object){.type = STRING, .size = 40 + object % 3 * 2};
    if (place == 2)
        return (shaped_object){LINE_ARRAY, 48, 3, {order + 3, order + 4, order + 5}};
    return (shaped_object){LINE, 40, 2, {any_customer(object, customer_count(count)) + PRODUCT_PLACE, order}};
}

static shaped_object shop(uint64_t object, uint64_t count)
{
    uint64_t customers = customer_count(count);
    if (object == 0)
        return array_of(count - 1 - customers * (CUSTOMER_OBJECTS - 1), table_entry, count);
    uint64_t number = (object - 1) / CUSTOMER_OBJECTS, place = (object - 1) % CUSTOMER_OBJECTS;
    uint64_t customer = object - place, order = customer + FIRST_ORDER,
             earlier = any_customer(object, number + 1);
    if (number == customers || place == CUSTOMER_NAME || place > PRODUCT_PLACE)
        return (shaped_object){.type = STRING, .size = 44 + number % 3 * 2};
    if (place == 0)
        return (shaped_object){
            CUSTOMER, 40, 3, {customer + CUSTOMER_NAME, customer + CUSTOMER_LIST, earlier}};
    if (place == CUSTOMER_LIST)
        return (shaped_object){ORDER_LIST, 32, 1, {customer + CUSTOMER_ARRAY}};
    if (place == CUSTOMER_ARRAY)
        return (shaped_object){
            ORDER_ARRAY, 48, 3, {order, order + ORDER_OBJECTS, order + ORDER_OBJECTS + ORDER_OBJECTS}};
    if (place == PRODUCT_PLACE)
        return (shaped_object){PRODUCT, 32, 2, {object + 1, earlier + PRODUCT_PLACE}};
    return part_of_order(object, customer, count);
}

const shape *shape_at(size_t index)
{
    static const shape shapes[] = {
        {"list", list, NULL, NAMED_TYPES, 1, false},
        {"array", array, next_object, NAMED_TYPES, 1, false},
        {"random-edges", random_edges, NULL, NAMED_TYPES, 1, false},
        {"random-order", shop, table_entry, NAMED_TYPES, 1, true},
        {"many-types", many_types, NULL, MANY_TYPES, 1, false},
        {"many-statics", many_statics, NULL, NAMED_TYPES, MANY_STATICS, false},
        {"shop", shop, table_entry, NAMED_TYPES, 1, false},
    };
    return index < EP_COUNT_OF(shapes) ? &shapes[index] : NULL;
}
