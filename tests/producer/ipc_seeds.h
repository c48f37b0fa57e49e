/* Valid messages of the diagnostics protocol, for fuzzing. Needs no cmocka. */
#ifndef TESTS_PRODUCER_IPC_SEEDS_H
#define TESTS_PRODUCER_IPC_SEEDS_H

#include <stdbool.h>

/* One request of each kind, and a reply to ProcessInfo3. */
bool write_ipc_seeds(const char *folder);

#endif
