#include "tests/parts/checks.h"

uint64_t part_bytes(const json_t *parts, const char *name)
{
    json_t *part = find_row(parts, "name", name);
    if (!part)
        test_fail("there is no part %s", name);
    return (uint64_t)integer_member(part, "bytes");
}

void check_parts_add_up(const json_t *parts)
{
    require(json_array_size(parts) > 0);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *parent = json_string_value(member(json_array_get(parts, i), "parent"));
        uint64_t sum = 0;
        for (size_t j = 0; parent && j < json_array_size(parts); j++) {
            json_t *other = json_array_get(parts, j);
            const char *its_parent = json_string_value(member(other, "parent"));
            sum +=
                its_parent && strcmp(its_parent, parent) == 0 ? (uint64_t)integer_member(other, "bytes") : 0;
        }
        if (parent && sum != part_bytes(parts, parent))
            test_fail("the parts of %s add up to %ju, not to %ju", parent, (uintmax_t)sum,
                      (uintmax_t)part_bytes(parts, parent));
    }
}
