#include "gcdump/report/html/names.h"

#include <stdlib.h>

#include "gcdump/base/shorten.h"
#include "gcdump/report/table/escape.h"

/* The top bits of a key tell a label from the text at its address. */
#define ROOT_KEY ((uint64_t)1 << 62)
#define FIELD_KEY ((uint64_t)2 << 62)

/* Characters of no width can make a name long in bytes however narrow it is. */
static uint32_t add(gcd_name_pool *pool, uint64_t key, ep_buffer *narrowed)
{
    char *text = gcd_displayable(narrowed, 2 * pool->width);
    uint32_t index = text ? gcd_type_table_add(&pool->texts, text, NULL, GCD_TYPE_OBJECT) : GCD_NO_TYPE;
    free(text);
    pool->failed |= index == GCD_NO_TYPE || !ep_id_map_add(&pool->by_address, key, index);
    return index;
}

uint32_t gcd_pool_name(gcd_name_pool *pool, const char *text)
{
    const uint64_t *known = ep_id_map_find(&pool->by_address, (uintptr_t)text);
    if (known)
        return (uint32_t)*known;
    ep_buffer narrowed = {0};
    gcd_shorten_type_name(&narrowed, text ? text : "", pool->width);
    uint32_t count_before = pool->texts.count;
    uint32_t index = add(pool, (uintptr_t)text, &narrowed);
    pool->shortened_count += index == count_before && text && gcd_display_width(text) > pool->width;
    return index;
}

static uint32_t label(gcd_name_pool *pool, uint64_t key, const gcd_path *path)
{
    const uint64_t *known = ep_id_map_find(&pool->by_address, key);
    if (known)
        return (uint32_t)*known;
    ep_buffer text = {0};
    gcd_step_label(&text, path, 0, pool->width);
    return add(pool, key, &text);
}

uint32_t gcd_pool_root(gcd_name_pool *pool, const gcd_type *root)
{
    return label(pool, ROOT_KEY | (uintptr_t)root,
                 &(gcd_path){.steps = &(gcd_step){.type = root->name}, .step_count = 1, .root_type = root});
}

uint32_t gcd_pool_field(gcd_name_pool *pool, const char *field)
{
    gcd_step step = {.field = field, .count = 1};
    return label(pool, FIELD_KEY | (uintptr_t)field, &(gcd_path){.steps = &step, .step_count = 1});
}

void gcd_pool_free(gcd_name_pool *pool)
{
    gcd_type_table_free(&pool->texts);
    ep_id_map_free(&pool->by_address);
}
