/* In a .gcdump an object above 1,000 bytes has a type of its own, such as "String (Bytes > 10K)", and
 * each of the file's types has a default size. This maps a graph's types to the file's. Types with one stock
 * name and module share an entry there, as in dotnet-gcdump's files; all but the first of them are variants.
 */
#ifndef GCD_BANDS_H
#define GCD_BANDS_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/graph.h"

#define GCD_BAND_COUNT 7U
#define GCD_LARGEST_UNBANDED 1000U
#define GCD_MAX_RECORD_SIZE ((uint32_t)INT32_MAX)

typedef struct gcd_band {
    uint32_t file_type;     /* Set by the writer. */
    uint32_t size_plus_one; /* Of its first node; 0 if it has none. The writer clears that of a variant. */
} gcd_band;

/* All zero covers no type. */
typedef struct gcd_bands {
    gcd_band *by_band[GCD_BAND_COUNT]; /* Each is indexed by type. */
    size_t type_count, capacities[GCD_BAND_COUNT];
} gcd_bands;

/* Makes room for the types below that count. */
bool gcd_bands_cover(gcd_bands *bands, size_t type_count, ep_error *error);
void gcd_bands_free(gcd_bands *bands);

static inline uint32_t gcd_record_size(uint64_t size)
{
    return size < GCD_MAX_RECORD_SIZE ? (uint32_t)size : GCD_MAX_RECORD_SIZE;
}

static inline gcd_band *gcd_band_of(const gcd_bands *bands, uint32_t type, uint64_t size)
{
    unsigned band = 0;
    if (size > GCD_LARGEST_UNBANDED) {
        band = 1;
        for (uint64_t next = 10000; band + 1 < GCD_BAND_COUNT && size >= next; next *= 10)
            band++;
    }
    return &bands->by_band[band][type];
}

static inline void gcd_bands_note(gcd_bands *bands, uint32_t type, uint64_t size)
{
    gcd_band *band = gcd_band_of(bands, type, size);
    if (band->size_plus_one == 0)
        band->size_plus_one = gcd_record_size(size) + 1;
}

bool gcd_bands_has_nodes(const gcd_bands *bands, uint32_t type);
/* "" for band 0. */
const char *gcd_band_suffix(unsigned band);
/* The length of a name without its band, and without the layout that PerfView adds to an array's. */
size_t gcd_name_without_band(const char *name);

#endif
