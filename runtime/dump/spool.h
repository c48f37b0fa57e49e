/* An unlinked file of compact records, written once through a fixed buffer and then read by any number of
 * readers. A record is a kind and two numbers: one byte holds the kind and both lengths, so neither side
 * loops over bytes. Writing calls no malloc and takes no lock. */
#ifndef GCRT_DUMP_SPOOL_H
#define GCRT_DUMP_SPOOL_H

#include <stdint.h>
#include <string.h>
#include <sys/vfs.h>

#include "eventpipe/base/error.h"
#include "runtime/dump/memory.h"

enum {
    GCRT_SPOOL_BUFFER_SIZE = 256 * 1024,
    GCRT_SPOOL_MAX_RECORD = 1 + 8 + 8,
    /* Numbers are loaded eight bytes at a time, so the last record reaches past the data. */
    GCRT_SPOOL_READ_BUFFER_SIZE = GCRT_SPOOL_BUFFER_SIZE + GCRT_SPOOL_MAX_RECORD,
};

typedef struct gcrt_spool_record {
    unsigned kind; /* 0 to 3. */
    uint64_t first, second;
} gcrt_spool_record;

typedef struct gcrt_spool {
    int fd;
    int failure;         /* The errno of the first failed write; the records from then on are dropped. */
    uint64_t size;       /* Of the file. */
    uint64_t size_limit; /* RLIMIT_FSIZE, which we stop short of because passing it raises SIGXFSZ. */
    /* Set if the file system keeps its files in memory, where they count against the process's limit. */
    const gcrt_memory_limits *memory_limits;
    bool memory_ran_short;
    uint8_t *buffer;
    size_t used;
} gcrt_spool;

#define GCRT_CLOSED_SPOOL ((gcrt_spool){.fd = -1})

bool gcrt_is_in_memory(const struct statfs *file_system);

/* The buffer, of GCRT_SPOOL_BUFFER_SIZE, and the limits are borrowed until the spool is sealed. */
bool gcrt_spool_open(gcrt_spool *spool, const char *folder, uint8_t *buffer, const gcrt_memory_limits *limits,
                     ep_error *error);
/* The same for an empty file that the caller has opened, and will close. */
gcrt_spool gcrt_spool_over(int fd, uint8_t *buffer, const gcrt_memory_limits *limits);
/* Writes what is buffered. False if any write failed. */
bool gcrt_spool_seal(gcrt_spool *spool, const char *folder, ep_error *error);
void gcrt_spool_close(gcrt_spool *spool);

void gcrt_spool_flush(gcrt_spool *spool);
/* Drops all records so far. */
void gcrt_spool_restart(gcrt_spool *spool);
/* Raw bytes, fewer than a buffer holds. The record before them must tell the reader how many. */
void gcrt_spool_put_bytes(gcrt_spool *spool, const void *bytes, size_t size);

static inline void gcrt_spool_put(gcrt_spool *spool, unsigned kind, uint64_t first, uint64_t second)
{
    if (__builtin_expect(spool->used > GCRT_SPOOL_BUFFER_SIZE - GCRT_SPOOL_MAX_RECORD, 0))
        gcrt_spool_flush(spool);
    /* Each is its number's length in bytes, less one. */
    unsigned first_top = (unsigned)(63 - __builtin_clzll(first | 1)) / 8;
    unsigned second_top = (unsigned)(63 - __builtin_clzll(second | 1)) / 8;
    uint8_t *out = spool->buffer + spool->used;
    spool->used += 3 + first_top + second_top;
    out[0] = (uint8_t)(kind << 6 | first_top << 3 | second_top);
    memcpy(out + 1, &first, sizeof first);
    memcpy(out + 2 + first_top, &second, sizeof second);
}

typedef struct gcrt_spool_reader {
    const gcrt_spool *spool;
    int failure;     /* An errno. */
    uint64_t offset; /* In the file, of the byte after those in the buffer. */
    uint8_t *buffer;
    size_t position, size;
} gcrt_spool_reader;

/* The spool is sealed. It and the buffer, of GCRT_SPOOL_READ_BUFFER_SIZE, outlive the reader. A failure shows
 * as an early end, and then in the check. */
static inline gcrt_spool_reader gcrt_spool_read(const gcrt_spool *spool, uint8_t *buffer)
{
    return (gcrt_spool_reader){.spool = spool, .buffer = buffer};
}

bool gcrt_spool_reader_check(const gcrt_spool_reader *reader, ep_error *error);

/* Reads on. False if no byte is left. */
bool gcrt_spool_refill(gcrt_spool_reader *reader);
/* Valid until the next read. NULL on failure. */
const uint8_t *gcrt_spool_next_bytes(gcrt_spool_reader *reader, size_t size);

static inline uint64_t gcrt_spool_number(const uint8_t *bytes, unsigned top)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return number & UINT64_MAX >> (56 - 8 * top);
}

/* False at the end. */
static inline bool gcrt_spool_next(gcrt_spool_reader *reader, gcrt_spool_record *record)
{
    if (__builtin_expect(reader->position + GCRT_SPOOL_MAX_RECORD > reader->size, 0) &&
        !gcrt_spool_refill(reader))
        return false;
    const uint8_t *in = reader->buffer + reader->position;
    unsigned first_top = in[0] >> 3 & 7U;
    unsigned second_top = in[0] & 7U;
    *record = (gcrt_spool_record){.kind = in[0] >> 6,
                                  .first = gcrt_spool_number(in + 1, first_top),
                                  .second = gcrt_spool_number(in + 2 + first_top, second_top)};
    reader->position += 3 + first_top + second_top;
    return true;
}

#endif
