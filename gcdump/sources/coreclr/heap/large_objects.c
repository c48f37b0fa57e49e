#include "gcdump/sources/coreclr/heap/large_objects.h"

#include "gcdump/sources/coreclr/heap/shapes.h"

#define LEAST_SKIPPED 65536U

bool gcd_next_large_object(gcd_clr *clr, const gcd_clr_region *region, gcd_large_object *object)
{
    uint64_t address = object->address ? object->address + object->size : region->start;
    uint64_t rest = region->end - address;
    *object = (gcd_large_object){.address = address, .size = rest, .needed_size = rest};
    if (rest == 0 || (region->generation != GCD_CLR_LARGE && region->generation != GCD_CLR_PINNED))
        return rest != 0;

    const gcd_clr_type *type = gcd_clr_type_of_object(clr, address);
    uint64_t length =
        type && type->component_size ? gcd_space_u32(gcd_clr_space(clr), address + GCD_CLR_LENGTH_OFFSET) : 1;
    uint64_t size = type ? gcd_object_stride(type->base_size + type->component_size * length) : 0;
    if (size < GCD_CLR_MIN_OBJECT_SIZE || size > rest) {
        object->slot_count = rest / 8;
        return true;
    }
    for (uint32_t i = 0; i < type->run_count; i++)
        object->slot_count += type->runs[i].count * length;
    object->size = size;
    object->needed_size =
        object->slot_count == 0 && size >= GCD_KEPT_START + LEAST_SKIPPED ? GCD_KEPT_START : size;
    return true;
}
