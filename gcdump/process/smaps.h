/* Splits a process's RSS by what the kernel says of its mappings. Nothing here reads its memory. */
#ifndef GCD_SMAPS_H
#define GCD_SMAPS_H

#include "eventpipe/base/id_map.h"
#include "gcdump/heap/parts.h"

/* The file in which CoreCLR keeps code and loader heaps, to map them once for running and once for writing.
 */
#define GCD_DOUBLE_MAPPING "/memfd:doublemapper"

/* Adds the RSS and its parts. `folder` is the process's in procfs, and `tmpfs_devices` is a set of dev_t.
 * False, with nothing added, if the mappings cannot be read. */
bool gcd_split_rss(const char *folder, const ep_id_map *tmpfs_devices, gcd_parts *parts);

#endif
