/* Dumps of the pods of a made-up service. */
#ifndef TESTS_FLEET_PODS_H
#define TESTS_FLEET_PODS_H

#include "tests/support/support.h"

#define MINUTE_MS UINT64_C(60000)

/* Each order and each upload takes 100 KB. */
typedef struct pod_dump {
    const char *host;
    uint64_t start; /* Tells the runs on one host apart. */
    uint64_t minute, age_minutes;
    size_t orders, uploads;
    const char *version, *order_type; /* Optional. */
    const char *value;                /* Of the orders; optional. */
    uint64_t leaked_native_bytes;
    bool is_incomplete;
} pod_dump;

/* Writes it within the scratch folder, whose subfolders are made. Returns its path. */
const char *save_pod_dump(const char *name, pod_dump pod);
#define SAVE_POD_DUMP(name, ...) save_pod_dump(name, (pod_dump){__VA_ARGS__})
/* Three dumps, a quarter of an hour apart, in FOLDER/HOST. Each has `gain` more orders. */
void save_pod_series(const char *folder, pod_dump pod, size_t gain);
/* Three dumps in the scratch folder, with so many leaks, each larger than the one before, and a ring that
 * fills. */
void save_leaky_series(size_t leak_count);

#endif
