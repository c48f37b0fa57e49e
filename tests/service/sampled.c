#include "tests/service/sampled.h"

static void free_buffer(void *buffer)
{
    ep_buffer_free(buffer);
}

static void free_allocations(void *allocations)
{
    gcd_allocations_free(allocations);
}

ep_buffer *test_buffer(void)
{
    return at_test_end(free_buffer, test_memory(sizeof(ep_buffer)));
}

const gcd_allocations *unpacked(const ep_buffer *attachment)
{
    ep_error error;
    gcd_allocations *allocations = at_test_end(free_allocations, test_memory(sizeof *allocations));
    require_ok(gcd_allocations_unpack(attachment->bytes, attachment->size, allocations, &error), error);
    return allocations;
}

static bool is_in_module(const void *part, const gcd_frame *frame)
{
    return strstr(frame->module, part) != NULL;
}

found_sites sites_of(const gcd_allocations *allocations, const char *application, const char *const *types)
{
    gcd_site_query query = {.types = types, .is_own = is_in_module, .context = application};
    while (types[query.type_count])
        query.type_count++;
    found_sites found = {0};
    require(gcd_find_sites(allocations, &query, found.sites, EP_COUNT_OF(found.sites), &found.count));
    return found;
}
