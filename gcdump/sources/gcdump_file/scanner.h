/* Reads the serializer's values from a file, in order. The first failure sticks, and later reads give
 * zero. */
#ifndef GCD_SCANNER_H
#define GCD_SCANNER_H

#include "eventpipe/base/file_window.h"
#include "gcdump/sources/gcdump_file/primitives.h"

typedef struct gcd_class {
    uint64_t label;
    uint32_t version, least_reader;
    char name[32];
} gcd_class;

/* Set file.fd, and zero the rest. */
typedef struct gcd_scanner {
    ep_file_window file;
    uint64_t position;
    const char *failed_field; /* It starts at position. */
    gcd_class classes[16];    /* A class is spelled out at its first use only. */
    size_t class_count;
} gcd_scanner;

static inline bool gcd_scan_ok(const gcd_scanner *scanner)
{
    return scanner->failed_field == NULL;
}

void gcd_scan_reject(gcd_scanner *scanner, const char *field);
bool gcd_scan_check(const gcd_scanner *scanner, ep_error *error);

uint64_t gcd_scan_uint(gcd_scanner *scanner, size_t width, const char *field);
/* Returns where the bytes start. */
uint64_t gcd_scan_skip(gcd_scanner *scanner, uint64_t size, const char *field);
/* A count of things that each take at least `least_size` of the bytes that follow. */
uint32_t gcd_scan_count(gcd_scanner *scanner, size_t least_size, const char *field);
/* Appends the string and a NUL, or skips it if `out` is NULL. False for a null string. */
bool gcd_scan_string(gcd_scanner *scanner, ep_buffer *out, const char *field);

/* Takes the tag if it is next. */
bool gcd_scan_accept(gcd_scanner *scanner, gcd_tag tag);
/* Begins an object and gives its class; NULL for a null object or a reference to an earlier one. */
const gcd_class *gcd_scan_object(gcd_scanner *scanner, const char *field);
/* Skips one tagged value that is not an object. */
void gcd_scan_skip_value(gcd_scanner *scanner);
/* Skips what a later version added to an object, and its end tag. */
void gcd_scan_end(gcd_scanner *scanner);

#endif
