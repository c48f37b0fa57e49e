/* The CoreCLR in an address space: its version, its globals, and all that has been read of its types.
 * One thread at a time may make calls on it. What they return is unchanged until gcd_clr_close, so any
 * thread may read that. */
#ifndef GCD_CORECLR_RUNTIME_H
#define GCD_CORECLR_RUNTIME_H

#include "gcdump/sources/coreclr/address_space.h"
#include "gcdump/sources/coreclr/profile.h"

typedef struct gcd_clr gcd_clr;

typedef struct gcd_clr_runtime {
    unsigned major;   /* 8 to 11. */
    uint16_t machine; /* EM_X86_64 or EM_AARCH64. */
    uint64_t base;    /* Of libcoreclr.so, or of a single-file program. */
    const char *path;
    /* Addresses of variables. */
    uint64_t gc_variables; /* The GC's block of addresses itself. */
    uint64_t gc_kind;      /* 32 bits: 1 is workstation, 2 is server. */
    uint64_t suspending_thread;
    uint64_t free_type; /* A method table. */
} gcd_clr_runtime;

/* Finds the runtime and confirms its profile by reading known types of the core library. Takes the source
 * over, and closes it on failure too. EP_E_NOT_FOUND: there is no CoreCLR. EP_E_UNSUPPORTED: its version or
 * architecture is unknown, or its structures are not as the profile says. */
gcd_clr *gcd_clr_open(const gcd_memory_source *source, ep_error *error);
gcd_clr *gcd_clr_open_process(pid_t pid, ep_error *error);
void gcd_clr_close(gcd_clr *clr);

gcd_address_space *gcd_clr_space(const gcd_clr *clr);
const gcd_clr_runtime *gcd_clr_runtime_of(const gcd_clr *clr);
const gcd_clr_profile *gcd_clr_profile_of(const gcd_clr *clr);

/* Look-ups give NULL or less for what cannot be read, and also when memory runs out. This tells the two
 * apart: it fails if any allocation has failed since the runtime was opened. */
bool gcd_clr_check(const gcd_clr *clr, ep_error *error);

typedef struct gcd_clr_thread {
    uint64_t address; /* Of the runtime's Thread. */
    uint64_t os_id;   /* As the process sees it; 0 if the thread has not started or has ended. */
} gcd_clr_thread;

/* The list as it is in the address space now. The caller frees the array. */
bool gcd_clr_threads(gcd_clr *clr, gcd_clr_thread **threads, size_t *count, ep_error *error);

#endif
