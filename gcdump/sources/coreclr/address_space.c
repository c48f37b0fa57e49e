/* The cache holds whole pages, in sets of two with the more recently used one first. A page that cannot be
 * read whole is not kept, and reads in it go to the source: a core may hold part of a page. */
#include "gcdump/sources/coreclr/address_space.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    SET_BITS = 11,
    SET_COUNT = 1 << SET_BITS,
    WAYS = 2,
    STRING_STEP = 64,
};

typedef struct cached_page {
    uint64_t number; /* Plus 1, so that 0 is none. */
    uint32_t frame;
    bool has_frame;
} cached_page;

struct gcd_address_space {
    gcd_memory_source source;
    cached_page sets[SET_COUNT][WAYS];
    uint64_t epoch;
    uint32_t frames_used; /* Handed out in order, so that the rest stay untouched. */
    uint8_t (*frames)[PAGE_BYTES];
};

gcd_address_space *gcd_space_open(const gcd_memory_source *source, ep_error *error)
{
    gcd_address_space *space = calloc(1, sizeof *space);
    void *frames = space ? malloc((size_t)SET_COUNT * WAYS * PAGE_BYTES) : NULL;
    if (!frames) {
        free(space);
        if (source->close)
            source->close(source->context);
        (void)ep_fail_memory(error, "reading the process");
        return NULL;
    }
    space->source = *source;
    space->frames = frames;
    return space;
}

void gcd_space_close(gcd_address_space *space)
{
    if (!space)
        return;
    if (space->source.close)
        space->source.close(space->source.context);
    free(space->frames);
    free(space);
}

const gcd_memory_source *gcd_space_source(const gcd_address_space *space)
{
    return &space->source;
}

void gcd_space_forget(gcd_address_space *space)
{
    memset(space->sets, 0, sizeof space->sets);
    space->frames_used = 0;
    space->epoch++;
}

uint64_t gcd_space_epoch(const gcd_address_space *space)
{
    return space->epoch;
}

static const uint8_t *page_at(gcd_address_space *space, uint64_t number)
{
    cached_page *set = space->sets[number * 0x9E3779B97F4A7C15U >> (64 - SET_BITS)];
    if (set[0].number == number + 1)
        return space->frames[set[0].frame];
    cached_page page = set[1];
    if (page.number != number + 1) {
        if (!page.has_frame)
            page = (cached_page){.frame = space->frames_used++, .has_frame = true};
        size_t count = space->source.read(space->source.context, number * PAGE_BYTES,
                                          space->frames[page.frame], PAGE_BYTES);
        page.number = count == PAGE_BYTES ? number + 1 : 0;
    }
    if (page.number == 0) {
        set[1] = page;
        return NULL;
    }
    set[1] = set[0];
    set[0] = page;
    return space->frames[page.frame];
}

static bool read_pages(gcd_address_space *space, uint64_t address, uint8_t *bytes, size_t size)
{
    while (size) {
        size_t offset = address % PAGE_BYTES;
        size_t count = size < PAGE_BYTES - offset ? size : PAGE_BYTES - offset;
        const uint8_t *page = page_at(space, address / PAGE_BYTES);
        if (page)
            memcpy(bytes, page + offset, count);
        else if (space->source.read(space->source.context, address, bytes, count) != count)
            return false;
        address += count;
        bytes += count;
        size -= count;
    }
    return true;
}

bool gcd_space_read(gcd_address_space *space, uint64_t address, void *bytes, size_t size)
{
    if (size == 0)
        return true;
    bool ok = address >= PAGE_BYTES && size <= UINT64_MAX - address &&
              (size > (size_t)4 * PAGE_BYTES
                   ? space->source.read(space->source.context, address, bytes, size) == size
                   : read_pages(space, address, bytes, size));
    if (!ok)
        memset(bytes, 0, size);
    return ok;
}

static uint64_t read_number(gcd_address_space *space, uint64_t address, size_t width)
{
    uint64_t value = 0;
    (void)gcd_space_read(space, address, &value, width);
    return value;
}

uint64_t gcd_space_u64(gcd_address_space *space, uint64_t address)
{
    return read_number(space, address, 8);
}

uint32_t gcd_space_u32(gcd_address_space *space, uint64_t address)
{
    return (uint32_t)read_number(space, address, 4);
}

uint16_t gcd_space_u16(gcd_address_space *space, uint64_t address)
{
    return (uint16_t)read_number(space, address, 2);
}

uint8_t gcd_space_u8(gcd_address_space *space, uint64_t address)
{
    return (uint8_t)read_number(space, address, 1);
}

bool gcd_space_string(gcd_address_space *space, uint64_t address, char *text, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        size_t count = STRING_STEP - (address + done) % STRING_STEP;
        if (count > capacity - done || !gcd_space_read(space, address + done, text + done, count)) {
            count = 1;
            if (!gcd_space_read(space, address + done, text + done, count))
                return false;
        }
        if (memchr(text + done, '\0', count))
            return true;
        done += count;
    }
    return false;
}
