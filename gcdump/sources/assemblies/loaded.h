/* The assemblies of a process, found from the files that it has mapped. Nothing is fetched. */
#ifndef GCD_LOADED_ASSEMBLIES_H
#define GCD_LOADED_ASSEMBLIES_H

#include "gcdump/heap/code.h"
#include "gcdump/sources/coreclr/address_space.h"

/* Each adds the attachment GCD_CODE_ATTACHMENT, unless no assembly can be read. False when out of memory. */

/* Reads the files within the root of a running process. `memory` is optional, and serves for those that have
 * been replaced since they were loaded. With little `room`, in bytes of memory, the digest is cut short. */
bool gcd_attach_code_of_process(pid_t pid, gcd_address_space *memory, uint64_t room, gcd_columns *columns);
/* Reads the images in a core. Their PDBs, and a single-file program, are looked for in the sysroot, which may
 * be NULL, and then at their own paths. */
bool gcd_attach_code_of_core(gcd_address_space *memory, const char *sysroot, gcd_columns *columns);

/* Appends to each buffer what the module lacks and the sysroot has of the same build: its packed code, and
 * its packed lines. The sysroot is a copy of the process's root, or a folder with the files side by side. A
 * single-file program there is found by the name of its entry module, which may be NULL. */
void gcd_complete_module(const gcd_module *module, const gcd_module *entry, const char *sysroot,
                         ep_buffer *code, ep_buffer *lines);

#endif
