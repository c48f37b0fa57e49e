/* Writes a .gcdump from records that the caller streams in. */
#ifndef GCD_WRITER_H
#define GCD_WRITER_H

#include "gcdump/base/observer.h"
#include "gcdump/heap/types.h"
#include "gcdump/sources/gcdump_file/records.h"

typedef struct gcd_file_writer gcd_file_writer;

typedef enum gcd_record_order {
    GCD_RECORDS_IN_ANY_ORDER, /* The writer keeps the edges' fields, and 4 bytes for each node. */
    GCD_RECORDS_IN_ORDER,     /* By rising node. It then needs those 4 bytes only for a pipe. */
    /* The same, and they can be made only once. What would grow in memory goes to temporary files. */
    GCD_RECORDS_STREAMED,
} gcd_record_order;

typedef struct gcd_file_content {
    uint32_t node_count, type_count;
    gcd_node root;
    uint64_t total_size;
    bool is_64_bit;
    gcd_record_order order;
    const gcd_type *types;
    gcd_bands *bands;               /* With every node noted. The writer numbers the file's types in it. */
    const float *multipliers;       /* By type; or NULL. */
    const gcd_type_names *type_ids; /* For types with several ids. Its table must be `types`; or NULL. */
    /* These are read after the records have been written. */
    ep_buffer field_names; /* As in gcd_extras. */
    const gcd_facts *facts;
    const gcd_columns *columns, *attachments; /* Either may be NULL. */

    uint64_t size_limit; /* 0 for the format's. */
    const gcd_observer *observer;

    void *context;
    /* Puts the records; a node without one is undefined. Unless they are streamed, it is called twice when
     * the output cannot be sought, and must then give the same. */
    bool (*write_records)(void *context, gcd_file_writer *writer, ep_error *error);
    /* Puts every node's address, in the order of the nodes. */
    bool (*write_addresses)(void *context, gcd_file_writer *writer, ep_error *error);
} gcd_file_content;

/* The file appears whole or not at all. *too_large says that it failed over the format's limits. */
bool gcd_file_write(const gcd_file_content *content, const char *path, uint64_t *file_size, bool *too_large,
                    ep_error *error);

/* Empties the records. */
bool gcd_file_put_records(gcd_file_writer *writer, gcd_records *records, ep_error *error);
/* NULL gives that many zeros. */
bool gcd_file_put_addresses(gcd_file_writer *writer, const uint64_t *addresses, size_t count,
                            ep_error *error);

#endif
