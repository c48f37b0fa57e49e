/* A module's ECMA-335 metadata, read in place in an address space. Rows count from 1. */
#ifndef GCD_METADATA_H
#define GCD_METADATA_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"
#include "gcdump/sources/coreclr/address_space.h"

typedef enum gcd_table {
    GCD_TYPE_REF = 0x01,
    GCD_TYPE_DEF = 0x02,
    GCD_FIELD_POINTER = 0x03,
    GCD_FIELD = 0x04,
    GCD_METHOD_POINTER = 0x05,
    GCD_METHOD_DEF = 0x06,
    GCD_CONSTANT = 0x0B,
    GCD_ASSEMBLY = 0x20,
    GCD_NESTED_CLASS = 0x29,
    GCD_TABLES_READ,
    GCD_TABLE_LIMIT = 64,
} gcd_table;

/* The columns that are read. A TypeRef's name and namespace are where a TypeDef's are. */
enum {
    GCD_TYPE_REF_SCOPE = 0,
    GCD_TYPE_NAME = 1,
    GCD_TYPE_NAMESPACE = 2,
    GCD_TYPE_DEF_FIELDS = 4,
    GCD_TYPE_DEF_METHODS = 5,
    GCD_FIELD_NAME = 1,
    GCD_FIELD_SIGNATURE = 2,
    GCD_METHOD_NAME = 3,
    GCD_CONSTANT_PARENT = 1,
    GCD_CONSTANT_VALUE = 2,
    GCD_ASSEMBLY_MAJOR = 1,
    GCD_ASSEMBLY_NAME = 7,
    GCD_NESTED_TYPE = 0,
    GCD_ENCLOSING_TYPE = 1,
    GCD_MAX_COLUMNS = 9,
};

/* A table or a heap. In a module that is still being emitted it goes on in a list of segments. */
typedef struct gcd_pool {
    uint64_t address, next_segment;
    uint32_t size;
} gcd_pool;

typedef struct gcd_segment_layout {
    uint32_t data, next, size;
} gcd_segment_layout;

typedef struct gcd_metadata {
    gcd_address_space *space;
    gcd_pool strings, blobs, tables[GCD_TABLES_READ];
    gcd_segment_layout segment;
    uint32_t row_counts[GCD_TABLE_LIMIT];
    uint8_t columns[GCD_TABLES_READ][GCD_MAX_COLUMNS + 1]; /* Offsets in a row; the last is its size. */
} gcd_metadata;

/* From a PE image, whether it is mapped by section or as the flat file. */
bool gcd_metadata_of_image(gcd_address_space *space, uint64_t base, gcd_metadata *metadata);
/* From the metadata root, which starts with "BSJB". */
bool gcd_metadata_of_root(gcd_address_space *space, uint64_t root, uint32_t size, gcd_metadata *metadata);
/* Sets the columns from the row counts and the table stream's byte of heap sizes. */
void gcd_metadata_lay_out(gcd_metadata *metadata, uint8_t heap_sizes, bool all_wide);

/* 0 if there is no such row. */
uint32_t gcd_metadata_cell(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column);
/* Appends the string that a cell names, as valid UTF-8. False if it cannot be read. */
bool gcd_metadata_text(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                       ep_buffer *out);
/* A cursor over as much of a cell's blob as fits; empty if it cannot be read. */
ep_cursor gcd_metadata_blob(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                            uint8_t *bytes, size_t capacity);
/* The rows from `first` up to `end` of a TypeDef's fields or methods. */
void gcd_metadata_members(const gcd_metadata *metadata, uint32_t type_row, gcd_table members, uint32_t *first,
                          uint32_t *end);

/* A compressed unsigned integer. */
uint32_t gcd_signature_number(ep_cursor *signature);

#endif
