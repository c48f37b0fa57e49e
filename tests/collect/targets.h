/* Processes to collect from, and checks on what was collected. */
#ifndef TESTS_COLLECT_TARGETS_H
#define TESTS_COLLECT_TARGETS_H

#include "tests/support/support.h"

/* A ShopHeap of this many objects has 1,000 customers. */
#define SHOP_OBJECTS "23000"
#define SHOP_CUSTOMERS 1000

/* Starts the program and waits for its "ready" line. */
child *start_ready(const char *const *words);
#define start_mock(...) start_ready(WORDS(built("tests/collect/mock-runtime"), __VA_ARGS__))
child *start_own_shop(void);

/* Before the words of a gcdump that is not to have the right to trace. */
#define WITHOUT_PTRACE built("tests/collect/no-ptrace")

/* The path of the process's socket in the scratch folder. */
const char *socket_of(const child *process);
/* The only child of a process. */
pid_t child_of(pid_t parent);

/* Checks that the file is a whole dump of a shop with this many customers. */
void check_shop_dump(const char *path, int64_t customers);
/* Collects from the pid with no other option, and checks for SHOP_CUSTOMERS. */
void check_collects_shop(pid_t pid);

/* Skips unless we can make namespaces and mounts. */
void need_namespaces(void);

#endif
