/* Encodes what stands before and after a .gcdump's nodes, as dotnet-gcdump lays it out. */
#ifndef GCD_FRAME_H
#define GCD_FRAME_H

#include "gcdump/sources/gcdump_file/writer.h"

/* Up to the node count. Numbers the file's types in content->bands. */
void gcd_frame_head(ep_buffer *out, const gcd_file_content *content);
/* Where in the tail the bytes of edge_fields are to be inserted, and the checksum is to go. */
typedef struct gcd_tail_places {
    size_t fields, checksum;
} gcd_tail_places;

/* All that follows the addresses, which end at `start`. */
gcd_tail_places gcd_frame_tail(ep_buffer *out, uint64_t start, const gcd_file_content *content,
                               const gcd_extras *extras, uint64_t fields_size);

/* The start of the writer's name in our files. */
#define GCD_WRITER_NAME "gcdump "

#endif
