#include "gcdump/sources/coreclr/heap/early_copy.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/heap/large_array.h"
#include "gcdump/sources/coreclr/heap/gc.h"

/* The GC's records may contradict each other for a moment. */
#define ATTEMPTS 3

struct gcd_early_copy {
    gcd_memory_source source;
    gcd_clr *clr;
    const gcd_memory_source *process;
    gcd_clr_gc gc;
    uint8_t *bytes;
};

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const gcd_early_copy *copy = context;
    size_t done = 0;
    while (done < size) {
        uint64_t at = address + done;
        size_t index = gcd_clr_gc_region_from(&copy->gc, at), part = size - done;
        const gcd_clr_region *region = index < copy->gc.region_count ? &copy->gc.regions[index] : NULL;
        bool is_inside = region && region->start <= at;
        uint64_t left = !region ? part : is_inside ? region->end - at : region->start - at;
        part = left < part ? (size_t)left : part;
        if (is_inside && region->bytes) {
            memcpy((uint8_t *)bytes + done, region->bytes + (at - region->start), part);
        } else {
            size_t read = copy->process->read(copy->process->context, at, (uint8_t *)bytes + done, part);
            if (read < part)
                return done + read;
        }
        done += part;
    }
    return done;
}

/* Returns how many bytes of the copy are in use afterwards. */
static uint64_t copy_generation(gcd_early_copy *copy, gcd_clr_generation generation, uint64_t used,
                                uint64_t limit)
{
    for (gcd_clr_region *region = copy->gc.regions; region < copy->gc.regions + copy->gc.region_count;
         region++) {
        size_t size = (size_t)gcd_clr_region_size(region);
        if (region->generation != generation || size > limit - used ||
            copy->process->read(copy->process->context, region->start, copy->bytes + used, size) < size)
            continue;
        region->bytes = copy->bytes + used;
        used += size;
    }
    return used;
}

static bool read_regions(gcd_early_copy *copy)
{
    ep_error error;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        gcd_space_forget(gcd_clr_space(copy->clr));
        if (gcd_clr_gc_read(copy->clr, &copy->gc, &error))
            return true;
    }
    return false;
}

gcd_early_copy *gcd_early_copy_take(pid_t pid, uint64_t limit)
{
    ep_error error;
    gcd_early_copy *copy = calloc(1, sizeof *copy);
    if (!copy || !(copy->clr = gcd_clr_open_process(pid, &error)) || !read_regions(copy) ||
        !(copy->bytes = gcd_large_array(limit, 1))) {
        gcd_early_copy_free(copy);
        return NULL;
    }
    copy->source = (gcd_memory_source){.read = read_memory, .context = copy};
    copy->process = gcd_space_source(gcd_clr_space(copy->clr));
    copy_generation(copy, GCD_CLR_GEN2, copy_generation(copy, GCD_CLR_GEN1, 0, limit), limit);
    return copy;
}

void gcd_early_copy_free(gcd_early_copy *copy)
{
    if (!copy)
        return;
    gcd_clr_close(copy->clr);
    gcd_clr_gc_free(&copy->gc);
    free(copy->bytes);
    free(copy);
}

const gcd_memory_source *gcd_early_copy_source(const gcd_early_copy *copy)
{
    return &copy->source;
}
