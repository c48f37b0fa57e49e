/* Stands between our code and libc, through the linker's --wrap, in every test program of this folder. It
 * counts what the library's threads acquire, and makes their calls fail on demand. */
#ifndef TESTS_PRODUCER_FAULTS_H
#define TESTS_PRODUCER_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum fault_kind {
    FAULT_MEMORY,      /* malloc and its kin, and mmap: ENOMEM. */
    FAULT_RESOURCE,    /* A file, a connection, an eventfd or a thread: EMFILE or EAGAIN. */
    FAULT_SPOOL_WRITE, /* ENOSPC. */
    FAULT_SPOOL_READ,  /* EIO. */
    FAULT_SEND,        /* ENOBUFS. */
    FAULT_KIND_COUNT,
} fault_kind;

/* The main thread is exempt to begin with, and no other is. */
void faults_exempt_this_thread(bool exempt);

/* Makes the nth such call from now fail, counting from 1. */
void faults_fail_nth(fault_kind kind, size_t nth);
/* Makes every transfer short, and every other one fail with EINTR first. */
void faults_mangle_transfers(void);
void faults_delay_sends(unsigned milliseconds);
/* Ends all of the above, and says whether the nth call was reached. */
bool faults_clear(void);

size_t faults_calls_on_this_thread(fault_kind kind);
/* The blocks and mappings that threads which are not exempt have made, and nobody has freed. */
size_t faults_live_blocks(void);

#endif
