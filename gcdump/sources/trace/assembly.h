/* A dump in a trace, made ready to be replayed as a graph.
 *
 * Opening reads the node records once, to number the objects. Replaying reads them again beside the
 * edge records, in batches, so memory goes with the heap's address span and its types, not with the
 * trace. The nodes are the root groups from 0, then one node that stands for every missing object,
 * then the objects. */
#ifndef GCD_TRACE_ASSEMBLY_H
#define GCD_TRACE_ASSEMBLY_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/namer.h"
#include "gcdump/heap/source.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/trace/address_index.h"
#include "gcdump/sources/trace/catalog.h"

/* CoreCLR keeps each static in a slot of an Object[]. Finding that array tells two things that the events do
 * not. If no handle holds it, the static is a collectible assembly's, which lives only as long as its
 * LoaderAllocator and so is no root. And a static that was read from the process later was there at the time
 * of the dump if the array then referred to the same object. */

typedef struct gcd_slot {
    uint64_t address;
    const gcd_static_slot *named; /* Or NULL. */
    uint32_t array;               /* 1 plus an index into the arrays, or 0 if none holds it. */
    bool is_reported;             /* By an event. */
} gcd_slot;

typedef struct gcd_slot_array {
    uint64_t first_edge, edge_count;
    bool has_handle, is_read;
} gcd_slot_array;

/* All zero has none. */
typedef struct gcd_static_slots {
    gcd_slot *slots; /* By address. */
    size_t count, capacity;
    uint64_t array_type_id; /* Of Object[]; 0 if there are no slots to look for. */
    bool has_loader_allocators;
    gcd_slot_array *arrays;
    size_t array_count, array_capacity;
    ep_id_map arrays_by_address;
    ep_id_map references; /* A set, of an array's number and a node that it refers to. */
} gcd_static_slots;

struct gcd_assembly;

bool gcd_gather_static_slots(struct gcd_assembly *assembly, ep_error *error);
/* For each Object[] of the dump. Returns its record, with the edges left for the caller to set, or NULL if
 * it holds no slot. Sets *failed when out of memory. */
gcd_slot_array *gcd_note_slot_array(gcd_static_slots *slots, uint64_t address, uint64_t size, bool *failed);

void gcd_static_slots_free(gcd_static_slots *slots);

/* Records that lie side by side in the file. */
typedef struct gcd_run {
    uint64_t offset;
    uint64_t first;      /* The ordinal of its first record; the next run's tells its length. */
    uint64_t first_edge; /* For nodes: the edge record at which their edges start. */
} gcd_run;

#define GCD_RUN_CAPACITY 4096U

/* All the node records or all the edge records, as one list. */
typedef struct gcd_record_list {
    gcd_run *runs; /* run_count, and one more that marks the end. */
    size_t run_count, run_capacity;
    uint64_t record_count;
    size_t sound_runs; /* Those before the first lost event. */
    size_t record_size;
} gcd_record_list;

typedef struct gcd_root_node {
    uint32_t type;
    gcd_node *children;
    size_t child_count, child_capacity;
} gcd_root_node;

typedef struct gcd_weak_edge {
    gcd_node key, value;
} gcd_weak_edge;

/* Spares the hash table for most objects, since a heap has few common types. */
typedef struct gcd_type_shortcut {
    uint64_t id;
    uint32_t type; /* 0 if it is free. */
} gcd_type_shortcut;

#define GCD_TYPE_SHORTCUT_BITS 12

typedef struct gcd_assembly {
    gcd_convert_options options;
    gcd_catalog catalog;
    gcd_facts facts;

    gcd_type_names types; /* Type 0 is that of the missing object. */
    gcd_type_shortcut type_shortcuts[1 << GCD_TYPE_SHORTCUT_BITS];
    gcd_bands bands;
    gcd_type_table field_names;
    uint32_t *fields_by_id; /* The graph's field for each id below the limit. */
    size_t field_id_limit;

    gcd_record_list nodes, edges;
    uint64_t usable_edges; /* The edge records, from the first, whose owners are certain. */
    gcd_address_index addresses;
    /* Where the collector gave its figures: the bytes of objects that end where the next one starts, which
     * proves their size; and how many objects cover the start of the next. */
    uint64_t proven_bytes, overlaps;

    gcd_root_node *root_nodes;
    size_t root_node_count, root_node_capacity;
    gcd_node first_object;
    gcd_weak_edge *weak_edges; /* By key, then by value. */
    size_t weak_edge_count, weak_edge_capacity;
    uint8_t *is_weak_key; /* A bit for each node; NULL if there are no weak edges. */

    gcd_static_slots statics;
    /* For a static that is no root: from its array's number and 1 plus its object's, to the edge's field. */
    ep_id_map static_fields;
    uint32_t *node_types;      /* Only while the namer is at work. */
    gcd_text_column delegates; /* Likewise. */

    gcd_columns columns;
    uint8_t *generations; /* That column, which the replay fills; or NULL. */
    uint8_t generation_codes[EP_MAX_GENERATIONS];
    ep_generation_run_record *generation_runs;
    size_t generation_run_count, generation_run_capacity;
} gcd_assembly;

/* The descriptor and what the options point to are borrowed. Close it after a failure too. */
bool gcd_assembly_open(gcd_assembly *assembly, int fd, const gcd_convert_options *options, ep_error *error);
void gcd_assembly_close(gcd_assembly *assembly);

static inline uint32_t gcd_assembly_node_count(const gcd_assembly *assembly)
{
    return assembly->first_object + assembly->addresses.count;
}

static inline size_t gcd_type_shortcut_of(uint64_t id)
{
    return (size_t)(id * 0x9E3779B97F4A7C15U >> (64 - GCD_TYPE_SHORTCUT_BITS));
}

/* 0 for an id that has no type yet. */
static inline uint32_t gcd_assembly_type(const gcd_assembly *assembly, uint64_t id)
{
    const gcd_type_shortcut *guess = &assembly->type_shortcuts[gcd_type_shortcut_of(id)];
    if (__builtin_expect(guess->id == id && guess->type, 1))
        return guess->type;
    const uint64_t *type = ep_id_map_find(&assembly->types.by_id, id);
    return type ? (uint32_t)*type : 0;
}

/* The steps of opening, in order. */
bool gcd_assemble_types(gcd_assembly *assembly, ep_error *error);
bool gcd_assemble_roots(gcd_assembly *assembly, ep_error *error);
/* False when out of memory. */
bool gcd_assemble_gc_figures(gcd_assembly *assembly);
bool gcd_assemble_host_facts(gcd_assembly *assembly, ep_error *error);
bool gcd_assemble_verdict(gcd_assembly *assembly, ep_error *error);

/* For an object whose type no event describes. */
bool gcd_add_undescribed_type(gcd_assembly *assembly, uint64_t id, uint32_t *type, ep_error *error);
/* Fills the column for nodes that were reported one after another. Thread-safe. */
void gcd_note_generations(const gcd_assembly *assembly, uint64_t first_ordinal, const gcd_node *nodes,
                          size_t count);

#endif
