/* The contents of a heap's objects, from a source that can still read them: a core, or the process. A running
 * process may have moved an object since the dump, so any of them can be unreadable. All texts are valid
 * UTF-8 with no NUL, and otherwise untrusted. */
#ifndef GCD_CONTENTS_H
#define GCD_CONTENTS_H

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/heap.h"

#define GCD_CUT_MARK "..."

typedef struct gcd_value_style {
    uint32_t characters; /* Of a string. A longer one is cut, and ends in GCD_CUT_MARK. */
    bool bare;           /* If the whole value is a string, it has no quotes or escapes. */
    /* Items come from all over a collection. Keys and names come first, and zeros, pointers and the
     * framework's own numbers are left out. */
    bool is_sample;
} gcd_value_style;

/* All zero for an object that cannot be read. */
typedef struct gcd_outline {
    bool is_readable, is_array;
    uint64_t item_count; /* Of an array or a collection. */
} gcd_outline;

/* A field, with those of a struct opened up, or an item. The texts are borrowed. */
typedef struct gcd_member_value {
    bool is_item;
    const char *name;  /* "Point.X", "[3]" or "[\"key\"]". */
    const char *type;  /* NULL if it is not known. */
    const char *value; /* "" if it has nothing to show. */
    uint64_t object;   /* The address that it refers to, or 0. */
} gcd_member_value;

typedef struct gcd_member_visitor {
    const gcd_value_style *style;
    size_t most_items;
    void (*visit)(void *context, const gcd_member_value *member);
    void *context;
} gcd_member_visitor;

/* Each node must be an object's. */
typedef struct gcd_contents {
    gcd_outline (*outline)(const gcd_heap *heap, gcd_node node);
    /* Appends the object on one line, as a debugger shows it. False if it cannot be read. */
    bool (*put_value)(const gcd_heap *heap, gcd_node node, const gcd_value_style *style, ep_buffer *out);
    /* Copies what fits of a string's UTF-16 from a byte on, and gives the bytes of all of it. */
    bool (*read_string)(const gcd_heap *heap, gcd_node node, uint64_t offset, void *bytes, size_t capacity,
                        uint64_t *size);
    /* Gives how many items there are in all. False when out of memory. */
    bool (*visit_members)(const gcd_heap *heap, gcd_node node, const gcd_member_visitor *visitor,
                          uint64_t *item_count);
    /* False if the reader has failed for a reason of its own, so that its answers have gaps. */
    bool (*check)(const gcd_heap *heap, ep_error *error);
} gcd_contents;

/* NULL unless the heap has kept a reader, and has its addresses. */
static inline const gcd_contents *gcd_heap_contents(const gcd_heap *heap)
{
    return heap->graph.addresses ? heap->objects.contents : NULL;
}

#endif
