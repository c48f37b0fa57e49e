/* A module's ECMA-335 metadata, read in place in an address space. Rows count from 1. */
#ifndef GCD_METADATA_H
#define GCD_METADATA_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"
#include "gcdump/sources/coreclr/address_space.h"

typedef enum gcd_table {
    GCD_MODULE_ROW = 0x00,
    GCD_TYPE_REF = 0x01,
    GCD_TYPE_DEF = 0x02,
    GCD_FIELD_POINTER = 0x03,
    GCD_FIELD = 0x04,
    GCD_METHOD_POINTER = 0x05,
    GCD_METHOD_DEF = 0x06,
    GCD_MEMBER_REF = 0x0A,
    GCD_CONSTANT = 0x0B,
    GCD_CUSTOM_ATTRIBUTE = 0x0C,
    GCD_STANDALONE_SIGNATURE = 0x11,
    GCD_TYPE_SPEC = 0x1B,
    GCD_ASSEMBLY = 0x20,
    GCD_ASSEMBLY_REF = 0x23,
    GCD_NESTED_CLASS = 0x29,
    GCD_METHOD_SPEC = 0x2B,
    GCD_DOCUMENT = 0x30, /* These two are in a portable PDB. */
    GCD_METHOD_LINES = 0x31,
    GCD_TABLES_READ,
    GCD_TABLE_LIMIT = 64,
} gcd_table;

/* The columns that are read. A TypeRef's name and namespace are where a TypeDef's are. */
enum {
    GCD_MODULE_MVID = 2,
    GCD_TYPE_REF_SCOPE = 0,
    GCD_TYPE_NAME_COLUMN = 1,
    GCD_TYPE_NAMESPACE = 2,
    GCD_TYPE_DEF_FIELDS = 4,
    GCD_TYPE_DEF_METHODS = 5,
    GCD_FIELD_NAME = 1,
    GCD_FIELD_SIGNATURE = 2,
    GCD_METHOD_ADDRESS = 0,
    GCD_METHOD_FLAGS_OF_BODY = 1,
    GCD_METHOD_NAME = 3,
    GCD_METHOD_SIGNATURE = 4,
    GCD_MEMBER_PARENT = 0,
    GCD_MEMBER_NAME = 1,
    GCD_MEMBER_SIGNATURE = 2,
    GCD_ATTRIBUTE_PARENT = 0,
    GCD_ATTRIBUTE_CONSTRUCTOR = 1,
    GCD_ATTRIBUTE_VALUE = 2,
    GCD_ASSEMBLY_REF_NAME = 6,
    GCD_GENERIC_METHOD = 0,
    GCD_METHOD_ARGUMENTS = 1,
    GCD_DOCUMENT_NAME = 0,
    GCD_LINES_DOCUMENT = 0,
    GCD_LINES_POINTS = 1,
    GCD_CONSTANT_PARENT = 1,
    GCD_CONSTANT_VALUE = 2,
    GCD_ASSEMBLY_MAJOR = 1,
    GCD_ASSEMBLY_NAME = 7,
    GCD_NESTED_TYPE = 0,
    GCD_ENCLOSING_TYPE = 1,
    GCD_MOST_TABLE_COLUMNS = 9,
};

/* A table or a heap. In a module that is still being emitted it goes on in a list of segments. */
typedef struct gcd_pool {
    uint64_t address, next_segment;
    uint32_t size;
} gcd_pool;

typedef struct gcd_segment_layout {
    uint32_t data, next, size;
} gcd_segment_layout;

/* The PE image around the metadata. */
typedef struct gcd_pe_image {
    uint64_t base, header, directories, cli_header; /* Addresses. */
    bool is_flat;                                   /* It lies as in its file. */
} gcd_pe_image;

typedef struct gcd_metadata {
    gcd_address_space *space;
    gcd_pe_image image; /* All zero for a bare root. */
    gcd_pool strings, blobs, guids, pdb, tables[GCD_TABLES_READ];
    gcd_segment_layout segment;
    uint32_t row_counts[GCD_TABLE_LIMIT];
    uint8_t columns[GCD_TABLES_READ]
                   [GCD_MOST_TABLE_COLUMNS + 1]; /* Offsets in a row; the last is its size. */
} gcd_metadata;

/* From a PE image, whether it is mapped by section or as the flat file. */
bool gcd_metadata_of_image(gcd_address_space *space, uint64_t base, gcd_metadata *metadata);
/* From the metadata root, which starts with "BSJB". */
bool gcd_metadata_of_root(gcd_address_space *space, uint64_t root, uint32_t size, gcd_metadata *metadata);
/* Sets the columns from the row counts and the table stream's byte of heap sizes. False if a table has more
 * rows than a token can name. */
bool gcd_metadata_lay_out(gcd_metadata *metadata, uint8_t heap_sizes, bool all_wide);

/* Where a relative virtual address of the image is. */
uint64_t gcd_metadata_address(const gcd_metadata *metadata, uint32_t relative);

/* 0 if there is no such row. */
uint32_t gcd_metadata_cell(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column);
/* Appends the string that a cell names, as valid UTF-8. False if it cannot be read. */
bool gcd_metadata_text(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                       ep_buffer *out);
/* A cursor over as much of a cell's blob as fits; empty if it cannot be read. */
ep_cursor gcd_metadata_blob(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                            uint8_t *bytes, size_t capacity);
/* Where the blob at this offset of the heap lies. Its size is 0 if it cannot be read. */
gcd_pool gcd_metadata_blob_at(const gcd_metadata *metadata, uint32_t offset);
/* In a table that is sorted by this column, the last row whose cell is at most `value`; or 0. */
uint32_t gcd_metadata_last_row(const gcd_metadata *metadata, gcd_table table, unsigned column,
                               uint32_t value);
/* The rows from `first` up to `end` of a TypeDef's fields or methods. */
void gcd_metadata_members(const gcd_metadata *metadata, uint32_t type_row, gcd_table members, uint32_t *first,
                          uint32_t *end);

/* A compressed unsigned integer. */
uint32_t gcd_signature_number(ep_cursor *signature);

#endif
