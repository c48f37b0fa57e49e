/* Another process's memory, live or in a core. Any address may be asked for, and every byte is untrusted. */
#ifndef GCD_ADDRESS_SPACE_H
#define GCD_ADDRESS_SPACE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"

typedef struct gcd_mapping {
    uint64_t start, file_offset;
    const char *path; /* As the process sees it; "" if there is no file. */
} gcd_mapping;

typedef struct gcd_memory_source {
    /* Returns how many bytes from the start could be read. Called from several threads at once. */
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void (*close)(void *context); /* May be NULL. */
    void *context;
    const gcd_mapping *mappings; /* By rising address. The context owns them. */
    size_t mapping_count;
} gcd_memory_source;

/* The memory of a running process, which is neither stopped nor written to. Without the right to trace it,
 * this fails with EP_E_SYSTEM and a system_error of EPERM or EACCES. */
bool gcd_memory_source_of_process(pid_t pid, gcd_memory_source *source, ep_error *error);

/* A source behind a cache of bounded size. One thread at a time may use it. */
typedef struct gcd_address_space gcd_address_space;

/* Takes the source over, and closes it on failure too. */
gcd_address_space *gcd_space_open(const gcd_memory_source *source, ep_error *error);
void gcd_space_close(gcd_address_space *space);
/* For the mappings, and for bulk reads, which bypass the cache and are safe from any thread. */
const gcd_memory_source *gcd_space_source(const gcd_address_space *space);
/* Empties the cache. Call it when a live process has run since the values that are needed were read. */
void gcd_space_forget(gcd_address_space *space);
/* How often the cache has been emptied. */
uint64_t gcd_space_epoch(const gcd_address_space *space);

/* False, with the bytes zeroed, unless all could be read. */
bool gcd_space_read(gcd_address_space *space, uint64_t address, void *bytes, size_t size);
/* These give 0 for what cannot be read. */
uint64_t gcd_space_u64(gcd_address_space *space, uint64_t address);
uint32_t gcd_space_u32(gcd_address_space *space, uint64_t address);
uint16_t gcd_space_u16(gcd_address_space *space, uint64_t address);
uint8_t gcd_space_u8(gcd_address_space *space, uint64_t address);
/* Bytes up to a NUL. False if they cannot be read or do not fit. */
bool gcd_space_string(gcd_address_space *space, uint64_t address, char *text, size_t capacity);

/* Finds a cycle in a linked list by Brent's method, after a few of its links may have come twice. All zero
 * is the start. */
typedef struct gcd_chain {
    uint64_t mark, steps;
} gcd_chain;

/* False at a null link and in a cycle. */
static inline bool gcd_chain_goes_on(gcd_chain *chain, uint64_t link)
{
    if (link == 0 || link == chain->mark)
        return false;
    chain->steps++;
    if ((chain->steps & (chain->steps - 1)) == 0)
        chain->mark = link;
    return true;
}

#endif
