/* What the reader reads of a process, kept so that it can be damaged and read again. Needs no cmocka. */
#ifndef TESTS_NAMES_SNAPSHOT_H
#define TESTS_NAMES_SNAPSHOT_H

#include "eventpipe/base/id_map.h"
#include "gcdump/sources/coreclr/namer.h"
#include "gcdump/sources/coreclr/runtime.h"

typedef struct snapshot {
    gcd_memory_source process;
    ep_id_map words; /* By address. */
    bool is_recording;
} snapshot;

/* Records all that exercise_runtime reads. Free the snapshot after a failure too. */
bool snapshot_take(snapshot *snapshot, pid_t pid, ep_error *error);
gcd_memory_source snapshot_source(snapshot *snapshot);
/* One of the recorded words, chosen by any number. */
ep_id_slot *snapshot_pick(const snapshot *snapshot, uint64_t number);
void snapshot_free(void *taken);

/* Names the object's type, references and method, as if its first `skipped` references were null. Gives the
 * number of names. */
size_t name_object(gcd_clr *clr, const gcd_namer *namer, uint64_t address, uint32_t skipped);
/* Opens the runtime and names its statics, their objects' types and references, and the methods of those that
 * are delegates. Gives the number of names. */
bool exercise_runtime(const gcd_memory_source *source, size_t *name_count, ep_error *error);

#endif
