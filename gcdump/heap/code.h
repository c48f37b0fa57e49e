/* The modules that a process had loaded, as a dump carries them in an attachment: the version of each, and of
 * the application's own a digest of their code and lines. A digest holds names, offsets and line numbers, and
 * no source text or literal. */
#ifndef GCD_HEAP_CODE_H
#define GCD_HEAP_CODE_H

#include "eventpipe/base/cursor.h"
#include "gcdump/heap/columns.h"

#define GCD_CODE_ATTACHMENT "code"
#define GCD_MVID_SIZE 16
#define GCD_PDB_ID_SIZE 20

/* Files hold these values. */
enum {
    GCD_MODULE_OWN = 0x1,         /* The application's. */
    GCD_MODULE_ENTRY = 0x2,       /* The program itself. */
    GCD_MODULE_FOREIGN_PDB = 0x4, /* The PDB that was found is of another build. */
    GCD_MODULE_CUT = 0x8,         /* Its code lacks some methods, for want of room. */
};

/* It borrows all that it points to. */
typedef struct gcd_module {
    const char *name;    /* "Shop.Core" */
    const char *path;    /* Of its file in the process; if it is bundled, as if beside the program. */
    const char *version; /* "2.38.0", or "". */
    uint32_t flags;
    uint8_t mvid[GCD_MVID_SIZE], pdb_id[GCD_PDB_ID_SIZE]; /* Each is all zero if it is not known. */
    ep_cursor code, lines;                                /* Packed, and empty where there are none. */
} gcd_module;

/* Appends to the attachment. */
void gcd_module_pack(const gcd_module *module, ep_buffer *out);
/* The attachment may be NULL. */
ep_cursor gcd_modules_of(const ep_buffer *attachment);
/* False after the last one, and at damage. */
bool gcd_next_module(ep_cursor *modules, gcd_module *module);

bool gcd_module_is_named(const gcd_module *module, const char *name_or_path);
/* The version of the module with this name or path, borrowed from the attachment. NULL if it is not known, or
 * if several versions are loaded and the path does not tell which is meant. */
const char *gcd_module_version(const ep_buffer *attachment, const char *name_or_path);
/* The same for many types, quickly. The cache starts as all zero, and is freed with ep_id_map_free. */
const char *gcd_cached_version(const gcd_columns *columns, const char *name_or_path, ep_id_map *cache);
/* The program's own module. False if it is not known. */
bool gcd_entry_module(const ep_buffer *attachment, gcd_module *module);

/* What an instruction does with a member. Files hold these values. */
typedef enum gcd_use_kind {
    GCD_USE_CALL,
    GCD_USE_VIRTUAL_CALL,
    GCD_USE_CONSTRUCT,
    GCD_USE_POINT_AT, /* It takes a method's address, for a delegate. */
    GCD_USE_LOAD,
    GCD_USE_STORE,
    GCD_USE_TYPE,  /* typeof, a box or a new array. */
    GCD_USE_CLEAR, /* It stores null. */
    GCD_USE_KINDS,
} gcd_use_kind;

#define GCD_NO_MEMBER UINT32_MAX

/* A field, a method, or with an empty name a type. Types are spelled "Shop.Cache+Entry". */
typedef struct gcd_member {
    const char *type, *name;
    const char *assembly;  /* As the code refers to it; "" for the module itself. */
    const char *result;    /* A field's type or a method's result, if that is a class or a struct. */
    const char *arguments; /* The types in its generic arguments, parted by spaces. */
    uint32_t row;          /* Of a method that this module defines; otherwise 0. */
} gcd_member;

typedef struct gcd_use {
    uint32_t offset, member;
    /* The field or the getter that the receiver came from, through any calls on it; for a store, that the
     * value came from. Or GCD_NO_MEMBER. */
    uint32_t subject;
    uint32_t argument; /* The same for the last argument of a call. */
    gcd_use_kind kind;
} gcd_use;

typedef struct gcd_body {
    uint32_t member;
    uint32_t first_use, use_count; /* By rising offset. */
} gcd_body;

/* The arrays are owned and the texts borrowed. Every index has been checked. All zero is empty. */
typedef struct gcd_code {
    gcd_member *members;
    gcd_body *bodies; /* By rising row. */
    gcd_use *uses;
    size_t member_count, body_count, use_count;
} gcd_code;

/* False when out of memory. A damaged digest reads as empty. Free it either way. */
bool gcd_code_unpack(ep_cursor packed, gcd_code *code);
void gcd_code_free(gcd_code *code);
/* NULL if the method has none. */
const gcd_body *gcd_body_at(const gcd_code *code, uint32_t row);

/* A statement starts at this offset of this method. */
typedef struct gcd_line {
    uint32_t row, offset, line;
    const char *file;
} gcd_line;

/* As gcd_code. */
typedef struct gcd_lines {
    gcd_line *items; /* By row, then offset. */
    size_t count;
} gcd_lines;

bool gcd_lines_unpack(ep_cursor packed, gcd_lines *lines);
/* The statement that holds the offset, or else the method's first. NULL if the method has no lines. */
const gcd_line *gcd_line_at(const gcd_lines *lines, uint32_t row, uint32_t offset);

#endif
