/* What the tests of reading and writing files share. All that these return lasts until the test ends. */
#ifndef TESTS_FILES_CHECKS_H
#define TESTS_FILES_CHECKS_H

#include "tests/files/foreign_dump.h"
#include "tests/files/graphs.h"
#include "tests/files/script.h"
#include "tests/support/support.h"

script *new_script(void);
/* These write a file of that name in the scratch folder, and give its path. save_bytes frees the bytes. */
const char *save_bytes(const char *name, ep_buffer bytes);
const char *save_script(const char *name, const script *trace);
const char *save_sample(const char *name);

/* With addresses and fields. The graph has been checked. */
gcd_heap *load_checked(const char *path);
/* Loads the script's trace, and checks that converting it gives the same graph and facts. */
gcd_heap *assemble(const script *trace);
/* The message with which loading fails. */
const char *load_failure(const char *path);

/* GCD_NO_NODE if there is none. */
gcd_node node_at(const gcd_graph *graph, uint64_t address);
/* Of the objects. */
ep_id_map *nodes_by_address(const gcd_graph *graph);
const char *type_at(const gcd_graph *graph, uint64_t address);
/* A node's edges as text: "next=0x1040 0x1080 [static vars]". */
const char *edges_of(const gcd_graph *graph, gcd_node node);
/* The made-up node at the end of these names, from the root down. */
gcd_node group_at(const gcd_graph *graph, const char *const *names);
uint64_t count_of_type(const gcd_graph *graph, const char *name);

void check_same_file(const char *path, const char *other_path);
/* Skips under a sanitizer, whose own mappings pass any cap on address space. */
void need_memory_cap(void);

#endif
