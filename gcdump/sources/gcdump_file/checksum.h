/* A file's checksum is the XXH3 hash of its bytes in the order in which the writer has them: from the node
 * records up to the checksum itself, and then from the file's start up to the node records. */
#ifndef GCD_CHECKSUM_H
#define GCD_CHECKSUM_H

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/sources/gcdump_file/layout.h"

bool gcd_hash_file(XXH3_state_t *state, int fd, uint64_t start, uint64_t end, ep_error *error);

typedef struct gcd_checksum_check {
    const gcd_layout *layout;
    gcd_side_task task;
    bool matches;
    ep_error error;
} gcd_checksum_check;

/* Reads the file on another thread, beside the caller's decoding. The layout must last until the finish. */
void gcd_checksum_start(gcd_checksum_check *check, const gcd_layout *layout);
/* Sets check->matches, which a file without a checksum does. False if the file could not be read. */
bool gcd_checksum_finish(gcd_checksum_check *check, ep_error *error);

#endif
