/* Growing lists of types in which each stands once, and the runtime's ids for them. */
#ifndef GCD_TYPES_H
#define GCD_TYPES_H

#include "eventpipe/base/text.h"
#include "gcdump/heap/graph.h"

#define GCD_NO_TYPE UINT32_MAX

/* All zero is an empty table. */
typedef struct gcd_type_table {
    gcd_type *types;
    uint32_t count;
    size_t capacity;
    size_t text_size; /* Of all names and modules. */
    ep_id_map by_hash;
} gcd_type_table;

/* The index of the type, which is added as a copy if it is new, or GCD_NO_TYPE when out of memory. Types are
 * the same if their names, module, token and root are; their traits then add up. A NULL module is "". */
uint32_t gcd_type_table_put(gcd_type_table *table, const gcd_type *type);
/* The same for a type of which nothing more is known. */
uint32_t gcd_type_table_add(gcd_type_table *table, const char *name, const char *module, gcd_type_kind kind);
/* Hands the types to the graph, and empties the table. */
void gcd_type_table_move(gcd_type_table *table, gcd_graph *graph);
/* The same for a table that holds the names of fields. False when out of memory. */
bool gcd_type_table_move_to_fields(gcd_type_table *table, gcd_graph *graph);
void gcd_type_table_free(gcd_type_table *table);

/* A dump's types with the runtime's ids for them. Ids hold for the life of a process, so one dump's
 * names can stand in for those that a later dump lacks. */

/* How dotnet-gcdump spells a type that was never described, and one that was described with no name. */
#define GCD_UNDESCRIBED_PREFIX "UNKNOWN 0x"
#define GCD_NAMELESS_PREFIX "Type(0x"
#define GCD_NAMELESS_ARRAY_PREFIX "ArrayType(0x"
#define GCD_NAME_IN_SYMBOLS_PREFIX "TypeID(0x"
#define GCD_STATIC_PREFIX "[static var "
#define GCD_UNDEFINED_NAME "UNDEFINED"

/* All zero is empty. */
typedef struct gcd_type_names {
    gcd_type_table table;
    ep_id_map by_id; /* To an index in the table. Several ids may share one. */
    uint64_t *ids;   /* by_id.count of them, in the order added. */
    size_t id_capacity;
    ep_id_map first_ids;  /* By index in the table. */
    uint64_t runtime_pid; /* Of the process, or 0. */
} gcd_type_names;

/* As gcd_type_table_put, within the limits on types. Its id is left to gcd_type_names_bind. */
bool gcd_type_names_put(gcd_type_names *names, const gcd_type *type, uint32_t *index, ep_error *error);
/* An id keeps the first type that it is bound to. */
bool gcd_type_names_bind(gcd_type_names *names, uint64_t id, uint32_t type, ep_error *error);
/* NULL if the id is unknown or its type has no name. */
const gcd_type *gcd_type_names_find(const gcd_type_names *names, uint64_t id);
/* Adds the named types of `known` whose ids are new. */
bool gcd_type_names_merge(gcd_type_names *names, const gcd_type_names *known, ep_error *error);
/* Fails if both pids are known and differ: another process's ids would give wrong names. */
bool gcd_type_names_fit(const gcd_type_names *names, uint64_t runtime_pid, ep_error *error);
void gcd_type_names_free(gcd_type_names *names);

/* Appends a name from .NET's events as dotnet-gcdump spells it: List`1[System.String[]] becomes
 * List<System.String[]>. */
void gcd_spell_type_name(ep_buffer *out, ep_text name);

bool gcd_type_is_unnamed(const gcd_type *type);

#endif
