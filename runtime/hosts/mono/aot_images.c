#include "runtime/hosts/mono/aot_images.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>

typedef struct image_search {
    uintptr_t address, found;
    size_t count;
} image_search;

static bool is_aot_image(const char *path)
{
    size_t length = strlen(path), suffix = strlen(".dll.so");
    return length > suffix &&
           (!strcasecmp(path + length - suffix, ".dll.so") || !strcasecmp(path + length - suffix, ".exe.so"));
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    image_search *search = context;
    if (!is_aot_image(object->dlpi_name))
        return 0;
    search->count++;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            search->found = (uintptr_t)object->dlpi_phdr;
    }
    return 0;
}

static image_search search_images(const void *code)
{
    image_search search = {.address = (uintptr_t)code};
    dl_iterate_phdr(search_object, &search);
    return search;
}

uintptr_t gcmono_aot_image_of(const void *code)
{
    return search_images(code).found;
}

size_t gcmono_aot_image_count(void)
{
    return search_images(NULL).count;
}
