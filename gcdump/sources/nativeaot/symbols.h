/* Names a NativeAOT dump's types and statics from the program's symbols. */
#ifndef GCD_NATIVEAOT_SYMBOLS_H
#define GCD_NATIVEAOT_SYMBOLS_H

#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"
#include "gcdump/base/observer.h"
#include "gcdump/heap/heap.h"

/* The ELF file that holds a NativeAOT program's symbols: its .dbg, or the program if it is not stripped. */

typedef enum gcd_symbol_kind {
    GCD_SYMBOL_TYPE,
    GCD_SYMBOL_STATICS_TYPE, /* Of the objects that hold a class's statics. Classes share these by layout. */
    GCD_SYMBOL_STATICS,      /* The cell that points at one class's statics. */
} gcd_symbol_kind;

typedef struct gcd_symbol {
    uint64_t offset; /* From the image's start. */
    gcd_symbol_kind kind;
    const char *name; /* The mangled name of the type or class. */
} gcd_symbol;

typedef struct gcd_symbol_file {
    struct Elf *elf;     /* Owns the names. */
    char build_id[129];  /* In lower-case hex, or "". */
    gcd_symbol *symbols; /* By offset. */
    size_t count, capacity;
} gcd_symbol_file;

/* Borrows the descriptor until the file is closed. Close it after a failure too. */
bool gcd_symbol_file_open(gcd_symbol_file *file, int fd, ep_error *error);
void gcd_symbol_file_close(gcd_symbol_file *file);

/* A descriptor of the file with the symbols of a process's program, looked for inside the process's root by
 * debug link and by build id; or -1, with EP_E_NOT_FOUND if no such file has the program's build id. */
int gcd_find_symbol_file(pid_t pid, ep_error *error);

/* Names a NativeAOT program's dump from its symbols. */

/* For a heap that has no indexes yet. The object that holds a class's statics gets the type
 * "[statics of Class]". A file from another build gives a warning and changes nothing. Fails if the file
 * cannot be read or memory runs out. */
bool gcd_name_from_symbols(gcd_heap *heap, const char *path, const gcd_observer *observer, ep_error *error);

#endif
