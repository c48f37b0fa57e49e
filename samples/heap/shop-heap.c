/* The benchmark heap of samples/dotnet/ShopHeap, on the built-in heap.
 *
 *     shop-heap OBJECTS [ALLOCATING-THREADS]
 *
 * It holds about that many live objects, shaped like a cache of orders, and prints "ready". For each line of
 * input it prints the longest pause that it has seen since the last one, and it ends with its input. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "samples/heap/sample.h"

enum {
    ORDERS_PER_CUSTOMER = 3,
    LINES_PER_ORDER = 3,
    LIST_CAPACITY = 4,
    /* Itself, its name, its list and that list's array; each order with its note, array and lines; and half
     * of a product with its name. */
    OBJECTS_PER_CUSTOMER = 4 + ORDERS_PER_CUSTOMER * (3 + LINES_PER_ORDER) + 1,
    MAX_ALLOCATING_THREADS = 64,
};

typedef struct product {
    char *name;
    struct product *related;
} product;

typedef struct line {
    product *product;
    struct order *order;
    int quantity;
} line;

typedef struct order {
    struct customer *customer;
    line **lines;
    char *note;
} order;

typedef struct order_list {
    order **items;
    int size;
} order_list;

typedef struct customer {
    char *name;
    order_list *orders;
    struct customer *referrer;
} customer;

typedef struct entry {
    int key;
    customer *value;
} entry;

/* Its keys are 0, 1, 2 and so on, so that each entry has a bucket to itself. */
typedef struct dictionary {
    int *buckets;
    entry *entries;
} dictionary;

static struct {
    const gcheap_type *program, *string, *integers, *bytes, *product, *products, *line, *lines, *order,
        *orders, *order_list, *customer, *entries, *dictionary;
} types;

static gcheap *heap;
static atomic_bool finished;
static atomic_long longest_pause_ms;

static void define_types(void)
{
    types.program = sample_type(heap, "Shop.Program", GCHEAP_OBJECT, NO_REFERENCES(0));
    types.string = sample_type(heap, "System.String", GCHEAP_STRING, NO_REFERENCES(0));
    types.integers = sample_type(heap, "System.Int32[]", GCHEAP_ARRAY, NO_REFERENCES(sizeof(int)));
    types.bytes = sample_type(heap, "System.Byte[]", GCHEAP_ARRAY, NO_REFERENCES(1));
    types.products = sample_type(heap, "Shop.Product[]", ARRAY_OF_REFERENCES);
    types.lines = sample_type(heap, "Shop.Line[]", ARRAY_OF_REFERENCES);
    types.orders = sample_type(heap, "Shop.Order[]", ARRAY_OF_REFERENCES);
    types.product = sample_type(
        heap, "Shop.Product", GCHEAP_OBJECT,
        LAYOUT(product, {"Name", offsetof(product, name)}, {"Related", offsetof(product, related)}));
    types.line =
        sample_type(heap, "Shop.Line", GCHEAP_OBJECT,
                    LAYOUT(line, {"Product", offsetof(line, product)}, {"Order", offsetof(line, order)}));
    types.order = sample_type(heap, "Shop.Order", GCHEAP_OBJECT,
                              LAYOUT(order, {"Customer", offsetof(order, customer)},
                                     {"Lines", offsetof(order, lines)}, {"Note", offsetof(order, note)}));
    types.order_list = sample_type(heap, "System.Collections.Generic.List`1[Shop.Order]", GCHEAP_OBJECT,
                                   LAYOUT(order_list, {"_items", offsetof(order_list, items)}));
    types.customer = sample_type(heap, "Shop.Customer", GCHEAP_OBJECT,
                                 LAYOUT(customer, {"Name", offsetof(customer, name)},
                                        {"Orders", offsetof(customer, orders)},
                                        {"Referrer", offsetof(customer, referrer)}));
    types.entries = sample_type(heap, "Entry[System.Int32,Shop.Customer][]", GCHEAP_ARRAY,
                                LAYOUT(entry, {"value", offsetof(entry, value)}));
    types.dictionary = sample_type(
        heap, "System.Collections.Generic.Dictionary`2[System.Int32,Shop.Customer]", GCHEAP_OBJECT,
        LAYOUT(dictionary, {"_buckets", offsetof(dictionary, buckets)},
               {"_entries", offsetof(dictionary, entries)}));
}

/* Each new object is stored in one that is already reachable before the next is allocated, so none of this
 * needs a frame. */

static void *new_object(gcheap_thread *thread, const gcheap_type *type)
{
    return sample_require(gcheap_new(thread, type));
}

static void *new_array(gcheap_thread *thread, const gcheap_type *type, size_t length)
{
    return sample_require(gcheap_new_array(thread, type, length));
}

static char *new_label(gcheap_thread *thread, const char *prefix, size_t number, const char *suffix)
{
    char text[48];
    (void)snprintf(text, sizeof text, "%s-%zu%s", prefix, number, suffix);
    return sample_require(gcheap_new_string(thread, types.string, text));
}

static size_t random_below(size_t bound)
{
    static unsigned short state[3] = {1};
    return (size_t)nrand48(state) % bound;
}

static void fill_catalog(gcheap_thread *thread, product **catalog)
{
    for (size_t i = 0; i < gcheap_length(catalog); i++) {
        product *related = catalog[random_below(i + 1)];
        catalog[i] = new_object(thread, types.product);
        catalog[i]->name = new_label(thread, "product", i, "");
        catalog[i]->related = related;
    }
}

static void add_order(gcheap_thread *thread, customer *buyer, size_t number, product **catalog)
{
    const char suffix[] = {'-', (char)('0' + buyer->orders->size), '\0'};
    order *added = buyer->orders->items[buyer->orders->size++] = new_object(thread, types.order);
    added->customer = buyer;
    added->lines = new_array(thread, types.lines, LINES_PER_ORDER);
    added->note = new_label(thread, "note", number, suffix);
    for (int i = 0; i < LINES_PER_ORDER; i++) {
        added->lines[i] = new_object(thread, types.line);
        *added->lines[i] =
            (line){.product = catalog[random_below(gcheap_length(catalog))], .order = added, .quantity = i};
    }
}

static void add_customer(gcheap_thread *thread, dictionary *customers, size_t number, product **catalog)
{
    customer *added = new_object(thread, types.customer);
    customers->entries[number] = (entry){.key = (int)number, .value = added};
    customers->buckets[number] = (int)number + 1;
    added->name = new_label(thread, "customer", number, "");
    added->orders = new_object(thread, types.order_list);
    added->orders->items = new_array(thread, types.orders, LIST_CAPACITY);
    added->referrer = number > 0 ? customers->entries[random_below(number)].value : NULL;
    for (int i = 0; i < ORDERS_PER_CUSTOMER; i++)
        add_order(thread, added, number, catalog);
}

static void fill(gcheap_thread *thread, size_t customer_count, size_t product_count)
{
    void **catalog = sample_require(gcheap_define_static(thread, types.program, "Catalog"));
    void **root = sample_require(gcheap_define_static(thread, types.program, "Customers"));
    *catalog = new_array(thread, types.products, product_count);
    fill_catalog(thread, *catalog);
    dictionary *customers = *root = new_object(thread, types.dictionary);
    customers->buckets = new_array(thread, types.integers, customer_count);
    customers->entries = new_array(thread, types.entries, customer_count);
    for (size_t i = 0; i < customer_count; i++)
        add_customer(thread, customers, i, *catalog);
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *watch_pauses(void *unused)
{
    gcheap_thread *thread = sample_require(gcheap_attach(heap));
    for (long last = now_ms(); !atomic_load(&finished);) {
        sample_sleep_ms(thread, 1);
        long now = now_ms();
        if (now - last > atomic_load(&longest_pause_ms))
            atomic_store(&longest_pause_ms, now - last);
        last = now;
    }
    gcheap_detach(thread);
    return unused;
}

/* Keeps the collector busy with buffers that soon die. */
static void *allocate_buffers(void *unused)
{
    gcheap_thread *thread = sample_require(gcheap_attach(heap));
    void *recent[64] = {0};
    gcheap_frame frame;
    gcheap_push_frame(thread, &frame, recent, sizeof recent);
    while (!atomic_load(&finished)) {
        for (size_t i = 0; i < sizeof recent / sizeof *recent; i++)
            recent[i] = new_array(thread, types.bytes, 16 * i);
        sample_sleep_ms(thread, 1);
    }
    gcheap_pop_frame(thread);
    gcheap_detach(thread);
    return unused;
}

static bool parse_count(const char *text, long long most, size_t *count)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    *count = (size_t)number;
    return end > text && *end == '\0' && number >= 0 && number <= most;
}

int main(int argc, char **argv)
{
    size_t objects;
    size_t allocating = 0;
    if (argc < 2 || argc > 3 ||
        !parse_count(argv[1], (long long)INT32_MAX * OBJECTS_PER_CUSTOMER, &objects) ||
        (argc == 3 && !parse_count(argv[2], MAX_ALLOCATING_THREADS, &allocating))) {
        (void)fputs("usage: shop-heap OBJECTS [ALLOCATING-THREADS]\n", stderr);
        return 2;
    }
    size_t customers = objects / OBJECTS_PER_CUSTOMER;
    size_t products = customers >= 2 ? customers / 2 : 1;

    heap = sample_start();
    gcheap_thread *thread = sample_require(gcheap_attach(heap));
    define_types();
    fill(thread, customers, products);
    gcheap_collect(thread);

    pthread_t others[1 + MAX_ALLOCATING_THREADS];
    for (size_t i = 0; i <= allocating; i++)
        others[i] = sample_thread(i == 0 ? watch_pauses : allocate_buffers, NULL);
    printf("ready customers=%zu products=%zu\n", customers, products);
    while (sample_await_line(thread))
        printf("pause_ms=%ld\n", atomic_exchange(&longest_pause_ms, 0));

    atomic_store(&finished, true);
    for (size_t i = 0; i <= allocating; i++)
        sample_join(thread, others[i]);
    gcheap_detach(thread);
    sample_stop(heap);
    return 0;
}
