/* Encodes what stands before and after a .gcdump's nodes, as dotnet-gcdump lays it out. */
#ifndef GCD_FRAME_H
#define GCD_FRAME_H

#include "gcdump/sources/gcdump_file/writer.h"

/* Up to the node count. Numbers the file's types in content->bands. */
void gcd_frame_head(ep_buffer *out, const gcd_file_content *content);
/* All that follows the addresses, which end at `start`. Returns where in it the checksum is to go. */
size_t gcd_frame_tail(ep_buffer *out, uint64_t start, const gcd_file_content *content,
                      const gcd_extras *extras);

/* The start of the writer's name in our files. */
#define GCD_WRITER_NAME "gcdump "

#endif
