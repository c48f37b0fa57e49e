/* CoreCLR keeps each static in a slot of an Object[]. Finding that array tells two things that the events do
 * not. If no handle holds it, the static is a collectible assembly's, which lives only as long as its
 * LoaderAllocator and so is no root. And a static that was read from the process later was there at the time
 * of the dump if the array then referred to the same object. */
#ifndef GCD_STATIC_SLOTS_H
#define GCD_STATIC_SLOTS_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/namer.h"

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
void gcd_note_handle(gcd_static_slots *slots, uint64_t object);

/* NULL if there is none at the address. */
gcd_slot *gcd_find_slot(const gcd_static_slots *slots, uint64_t address);
bool gcd_slot_is_collectible(const gcd_static_slots *slots, const gcd_slot *slot);
/* Whether the dump shows a named slot's array referring to what the slot holds now. */
bool gcd_confirm_slot(struct gcd_assembly *assembly, const gcd_slot *slot, bool *confirmed, ep_error *error);

void gcd_static_slots_free(gcd_static_slots *slots);

#endif
