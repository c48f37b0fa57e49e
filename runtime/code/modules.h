/* The modules that the host has loaded or that a dump has named. Safe on any thread. */
#ifndef GCRT_CODE_MODULES_H
#define GCRT_CODE_MODULES_H

#include <gcdump/host.h>

#include "runtime/code/record.h"

typedef struct gcrt_module_record {
    gcrt_record head;
    gcrt_module module; /* No text is NULL. */
    bool loaded;        /* These two are guarded by the code lock. */
    bool named_by_dump;
} gcrt_module_record;

/* The caller releases what these two return. NULL: out of memory, and no such module. */
gcrt_module_record *gcrt_modules_add(const gcrt_module *module);
gcrt_module_record *gcrt_modules_remove(uintptr_t id);

/* A dump has types of this module. Readers take its path from the rundown, so it stays listed even if it
 * is unloaded before then. False when out of memory. */
bool gcrt_code_note_module(uintptr_t id, const char *path);

gcrt_record_list gcrt_modules_list(void);

#endif
