/* What the files of this folder share: a dump's code and samples, ready to be searched. */
#ifndef GCD_SITES_PROGRAM_H
#define GCD_SITES_PROGRAM_H

#include "eventpipe/base/text.h"
#include "gcdump/analysis/sites/sites.h"
#include "gcdump/heap/code.h"
#include "gcdump/heap/survivors.h"

#define GCD_MAX_NAME 1024U

/* What a method's name says that it does with what it is called on. */
typedef enum gcd_verb {
    GCD_VERB_OTHER,
    GCD_VERB_ADD,
    GCD_VERB_REMOVE,
    GCD_VERB_READ, /* Or anything else that leaves nothing behind. */
} gcd_verb;

/* Names are compared by their hashes, which hold across modules and leave out generic arguments. */
typedef struct gcd_member_keys {
    uint64_t exact;   /* "Shop.Cart+<>c.<Add>b__0" */
    uint64_t written; /* "Shop.Cart.Add", which its overloads, lambdas and state machine share. */
    uint64_t type;
    uint64_t name; /* As written; for an accessor, that of its property or event. */
    gcd_verb verb;
    bool is_field;
    bool is_pointed_at; /* Its module makes a delegate of this very overload. */
} gcd_member_keys;

typedef struct gcd_unit {
    gcd_module module;
    ep_buffer code_storage, lines_storage; /* What came from the sysroot. */
    gcd_code code;
    gcd_lines lines;
    gcd_member_keys *keys; /* By member. */
    bool is_loaded, is_own;
} gcd_unit;

typedef struct gcd_routine {
    const gcd_unit *unit;
    const gcd_body *body;
    uint32_t next_alike; /* With the same written name: one more than its index, or 0. */
} gcd_routine;

/* A method that ran, by the keys of its written name and of its own. All zero is none. */
typedef struct gcd_callee {
    uint64_t written, name;
} gcd_callee;

/* What a frame of the samples is, whatever the finding. */
typedef struct gcd_frame_keys {
    const gcd_routine *routine; /* NULL unless it is in the application's digest. */
    gcd_callee method;
    uint64_t outer_type, outer_name; /* Of the class that its own is nested in: in full, and simple. */
    gcd_verb verb;
    bool is_lambda;
    bool runs_stored_work; /* By its name: callbacks, continuations, or a scheduler's queue. */
} gcd_frame_keys;

/* A survivor that is an object of the dump. */
typedef struct gcd_live_sample {
    const gcd_survivor *survivor;
    uint32_t group;
} gcd_live_sample;

/* Where a frame that holds roots stood. */
typedef struct gcd_root_place {
    uint64_t method; /* Its exact name's key, plus its token. */
    uint32_t offset;
} gcd_root_place;

struct gcd_site_evidence {
    ep_buffer packed_code, packed_survivors, packed_totals;
    gcd_survivors survivors;
    gcd_live_sample *samples;
    size_t sample_count;
    gcd_allocations totals;
    gcd_root_place *roots;
    size_t root_count;

    /* Made on first use. */
    gcd_unit *units;
    size_t unit_count;
    gcd_frame_keys *frames; /* By frame of the survivors. */
    gcd_routine *routines;  /* The application's. */
    size_t routine_count, routine_capacity;
    ep_id_map routines_by_name; /* To one more than the index of the first. */
    ep_id_map call_counts;      /* By written name, of the calls from other methods of the application. */
    ep_id_map callers;          /* By written name, the kinds of method that call it. */
    ep_id_map own_types;        /* A set of keys. */
    bool lacks_code;            /* Some of the application's, so no place is the only one. */
    bool is_open, failed;
};

/* Unpacks a module's code, once. The sysroot may be NULL. */
void gcd_load_unit(gcd_site_evidence *evidence, gcd_unit *unit, const char *sysroot);

uint64_t gcd_key_of(const char *text, size_t size);
/* For a method or a type as a dump or the runtime spells it. */
uint64_t gcd_exact_key(const char *name);
uint64_t gcd_written_key(const char *method);
uint64_t gcd_field_key(const char *field);
/* Of the outermost class of a type. */
uint64_t gcd_outer_key(const char *type);
/* Whether a method's name says that it runs work that others have left. */
bool gcd_runs_stored_work(const char *name);

/* For maps from keys to sets of bits. False when out of memory. */
static inline bool gcd_mark(ep_id_map *map, uint64_t key, uint32_t bits)
{
    uint64_t *value = ep_id_map_add(map, key, 0);
    if (value)
        *value |= bits;
    return value != NULL;
}

static inline uint32_t gcd_marks_of(const ep_id_map *map, uint64_t key)
{
    const uint64_t *value = ep_id_map_find(map, key);
    return value ? (uint32_t)*value : 0;
}

/* The first of the application's routines with this written name, and the next after one; or NULL. */
const gcd_routine *gcd_routine_named(const gcd_site_evidence *evidence, uint64_t written);
const gcd_routine *gcd_next_alike(const gcd_site_evidence *evidence, const gcd_routine *routine);
uint64_t gcd_call_count(const gcd_site_evidence *evidence, uint64_t written);
bool gcd_is_own_frame(const gcd_site_evidence *evidence, const gcd_site_request *request, const char *method,
                      const char *module);

static inline const gcd_member *gcd_member_of(const gcd_routine *routine)
{
    return &routine->unit->code.members[routine->body->member];
}

static inline const gcd_member_keys *gcd_keys_of(const gcd_routine *routine)
{
    return &routine->unit->keys[routine->body->member];
}

static inline const gcd_use *gcd_uses_of(const gcd_routine *routine)
{
    return routine->unit->code.uses + routine->body->first_use;
}

static inline bool gcd_is_call(const gcd_use *use)
{
    return use->kind == GCD_USE_CALL || use->kind == GCD_USE_VIRTUAL_CALL || use->kind == GCD_USE_CONSTRUCT;
}

bool gcd_is_main(const gcd_routine *routine);
bool gcd_is_lambda(const gcd_routine *routine);
bool gcd_is_constructor(const gcd_routine *routine);
/* Whether it is Main or a constructor, or only those call it. */
bool gcd_is_setup(const gcd_site_evidence *evidence, const gcd_routine *routine);
/* Other than a task. */
bool gcd_gives_object(const gcd_member *member);
bool gcd_is_await(const gcd_member *member);

/* A line of a method, or without a PDB the whole of it. */
typedef struct gcd_statement {
    const gcd_routine *routine;
    const gcd_line *line; /* Or NULL. */
} gcd_statement;

gcd_statement gcd_statement_at(const gcd_routine *routine, uint32_t offset);
bool gcd_may_call(const gcd_routine *routine, const gcd_use *use, gcd_callee callee);
/* Optimized code may give a call the offset of an earlier statement. This mends it. */
uint32_t gcd_offset_of_call(const gcd_routine *routine, uint32_t offset, gcd_callee callee);
/* A lambda shares it with the line that it is written on. */
uint64_t gcd_statement_key(gcd_statement statement);
/* "Shop.Cart.Add", "Shop.Cart.Add (lambda)". */
void gcd_put_method(ep_buffer *out, const char *runtime_name);
void gcd_put_routine(ep_buffer *out, const gcd_routine *routine);

/* Whether the runtime's "Shop.Cache`1+Entry[System.Int32]" is a dump's "Entry<System.Int32>". */
bool gcd_is_same_type(const char *runtime_name, const char *dump_name);

#endif
