#include "gcdump/sources/gcdump_file/bands.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/text.h"

bool gcd_bands_cover(gcd_bands *bands, size_t type_count, ep_error *error)
{
    if (type_count <= bands->type_count)
        return true;
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
        if (!ep_array_reserve(&bands->by_band[band], &bands->capacities[band], type_count, sizeof(gcd_band)))
            return ep_fail_memory(error, "the types");
        memset(bands->by_band[band] + bands->type_count, 0,
               (type_count - bands->type_count) * sizeof(gcd_band));
    }
    bands->type_count = type_count;
    return true;
}

void gcd_bands_free(gcd_bands *bands)
{
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++)
        free(bands->by_band[band]);
    *bands = (gcd_bands){0};
}

bool gcd_bands_has_nodes(const gcd_bands *bands, uint32_t type)
{
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++)
        if (bands->by_band[band][type].size_plus_one)
            return true;
    return false;
}

const char *gcd_band_suffix(unsigned band)
{
    static const char *const suffixes[GCD_BAND_COUNT] = {
        "",
        " (Bytes > 1K)",
        " (Bytes > 10K)",
        " (Bytes > 100K)",
        " (Bytes > 1M)",
        " (Bytes > 10M)",
        " (Bytes > 100M)",
    };
    return suffixes[band];
}

size_t gcd_name_without_band(const char *name)
{
    static const char *const openings[] = {" (Bytes > ", " (Ptrs,ElemSize=", " (NoPtrs,ElemSize="};
    size_t length = strlen(name);
    const char *parenthesis = strrchr(name, '(');
    if (!parenthesis || parenthesis == name || name[length - 1] != ')')
        return length;
    for (size_t i = 0; i < EP_COUNT_OF(openings); i++)
        if (ep_starts_with(parenthesis - 1, openings[i]))
            return (size_t)(parenthesis - 1 - name);
    return length;
}
