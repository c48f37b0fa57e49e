/* A small .gcdump as other programs write it, byte by byte. Needs no cmocka.
 *
 * Node 0, "[.NET Roots]", holds nodes 1 and 3. Node 1 is an App.Item of 24 bytes, and holds node 2, an
 * App.Item of 32, and node 4, which is undefined. Node 3 is an App.Item of 5,000 bytes, in a size band. */
#ifndef TESTS_FILES_FOREIGN_DUMP_H
#define TESTS_FILES_FOREIGN_DUMP_H

#include "eventpipe/base/buffer.h"

typedef struct foreign_dump {
    uint32_t version, least_reader;
    bool is_32_bit;
    bool is_sampled;          /* Small items stand for 10 objects, and the large one for itself. */
    size_t module_size_width; /* 4 or 8 leaves the types nameless, as NativeAOT's are. */
    bool has_segments, has_unknown_fields;
    uint32_t extra_nodes; /* Undefined ones. */
    const char *writer;   /* Or NULL. */
    ep_buffer blob;       /* Follows the writer's name, unless empty. */
} foreign_dump;

/* The caller frees the buffer. */
ep_buffer foreign_dump_bytes(const foreign_dump *dump);

#endif
