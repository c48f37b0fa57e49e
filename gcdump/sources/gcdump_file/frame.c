#include "gcdump/sources/gcdump_file/frame.h"

#include <stdlib.h>

#include "eventpipe/base/version.h"

static void begin_object(ep_buffer *out, const char *class_name, uint32_t version, uint32_t least_reader)
{
    ep_buffer_u8(out, GCD_TAG_OBJECT);
    ep_buffer_u8(out, GCD_TAG_OBJECT); /* Its class is an object too, of no class. */
    ep_buffer_u8(out, GCD_TAG_NULL);
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, least_reader);
    gcd_put_string(out, class_name);
    ep_buffer_u8(out, GCD_TAG_END);
}

static void put_text_or_null(ep_buffer *out, const char *text)
{
    gcd_put_string(out, *text ? text : NULL);
}

/* For a count that is known only after what it counts. */
static size_t reserve_u32(ep_buffer *out)
{
    ep_buffer_u32(out, 0);
    return out->size;
}

static void fill_u32(ep_buffer *out, size_t reserved, uint64_t value)
{
    if (!out->failed)
        memcpy(out->bytes + reserved - sizeof(uint32_t), &value, sizeof(uint32_t));
}

/* Gives each type the first that has its stock name and module, and moves a variant's default sizes there. */
static bool find_variants(const gcd_file_content *content, uint32_t *firsts)
{
    gcd_type_table stock = {0};
    uint32_t *first_by_name = calloc((size_t)content->type_count + 1, sizeof *first_by_name);
    bool ok = first_by_name != NULL;
    for (uint32_t type = 0; type < content->type_count && ok; type++) {
        const gcd_type *own = &content->types[type];
        gcd_type name = {.name = (char *)gcd_stock_name(own), .module = own->module, .token = own->kind};
        uint32_t count = stock.count, index = gcd_type_table_put(&stock, &name);
        ok = index != GCD_NO_TYPE;
        if (index == count)
            first_by_name[index] = type;
        firsts[type] = ok ? first_by_name[index] : type;
        for (unsigned band = 0; firsts[type] != type && band < GCD_BAND_COUNT; band++) {
            gcd_band *bands = content->bands->by_band[band];
            if (bands[firsts[type]].size_plus_one == 0)
                bands[firsts[type]].size_plus_one = bands[type].size_plus_one;
            bands[type].size_plus_one = 0;
        }
    }
    gcd_type_table_free(&stock);
    free(first_by_name);
    return ok;
}

/* A type with no nodes is kept for its name. Every undefined type is the file's type 0. */
static bool is_in_file(const gcd_file_content *content, uint32_t type, unsigned band)
{
    return content->types[type].kind != GCD_TYPE_UNDEFINED &&
           (band == 0 || content->bands->by_band[band][type].size_plus_one);
}

static void put_types(ep_buffer *out, const gcd_file_content *content, const uint32_t *firsts)
{
    size_t count_field = reserve_u32(out);
    uint32_t count = 1;
    gcd_put_string(out, GCD_UNDEFINED_NAME);
    ep_buffer_u32(out, 0);
    gcd_put_string(out, NULL);

    ep_buffer name = {0};
    for (uint32_t type = 0; type < content->type_count; type++) {
        for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
            gcd_band *entry = &content->bands->by_band[band][type];
            entry->file_type =
                firsts[type] == type ? 0 : content->bands->by_band[band][firsts[type]].file_type;
            if (firsts[type] != type || !is_in_file(content, type, band))
                continue;
            entry->file_type = count++;
            name.size = 0;
            ep_buffer_string(&name, gcd_stock_name(&content->types[type]));
            ep_buffer_put(&name, gcd_band_suffix(band), strlen(gcd_band_suffix(band)) + 1);
            gcd_put_string(out, name.failed ? NULL : (const char *)name.bytes);
            ep_buffer_u32(out, entry->size_plus_one - 1);
            put_text_or_null(out, content->types[type].module);
        }
    }
    out->failed |= name.failed;
    ep_buffer_free(&name);
    fill_u32(out, count_field, count);
}

void gcd_frame_head(ep_buffer *out, const gcd_file_content *content)
{
    const uint32_t least_dump_reader = 8;
    gcd_put_string(out, GCD_SIGNATURE);
    begin_object(out, GCD_DUMP_CLASS, GCD_DUMP_VERSION, least_dump_reader);
    begin_object(out, GCD_GRAPH_CLASS, 1, 0);
    ep_buffer_u64(out, content->total_size);
    ep_buffer_u32(out, content->root);
    uint32_t *firsts = calloc((size_t)content->type_count + 1, sizeof *firsts);
    if (firsts && find_variants(content, firsts))
        put_types(out, content, firsts);
    else
        out->failed = true;
    free(firsts);
    ep_buffer_u32(out, content->node_count);
}

static void put_float(ep_buffer *out, float value)
{
    ep_buffer_put(out, &value, sizeof value);
}

static void put_multipliers(ep_buffer *out, const gcd_file_content *content)
{
    size_t count_field = reserve_u32(out);
    if (!content->multipliers)
        return;
    put_float(out, 1);
    for (uint32_t type = 0, next = 1; type < content->type_count; type++) {
        for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
            if (content->bands->by_band[band][type].file_type != next)
                continue;
            put_float(out, content->multipliers[type]);
            next++;
        }
    }
    fill_u32(out, count_field, (out->size - count_field) / sizeof(float));
}

static void put_process(ep_buffer *out, const gcd_process_facts *process)
{
    bool has_time = process->time_unix_ms && process->time_unix_ms <= GCD_LATEST_UNIX_MS;
    ep_buffer_u64(out, has_time ? (process->time_unix_ms + GCD_UNIX_EPOCH_MS) * GCD_TICKS_PER_MS : 0);
    put_text_or_null(out, process->machine);
    put_text_or_null(out, process->name);
    ep_buffer_u32(out, (uint32_t)process->pid);
    ep_buffer_u64(out, 0); /* The committed bytes. */
    ep_buffer_u64(out, process->rss_bytes);
}

gcd_tail_places gcd_frame_tail(ep_buffer *out, uint64_t start, const gcd_file_content *content,
                               const gcd_extras *extras, uint64_t fields_size)
{
    ep_buffer_u8(out, GCD_TAG_BYTE);
    ep_buffer_u8(out, content->is_64_bit);
    ep_buffer_u8(out, GCD_TAG_END);

    ep_buffer_u8(out, content->is_64_bit);
    put_float(out, 1); /* The average multipliers of counts and of sizes. */
    put_float(out, 1);
    ep_buffer_u8(out, GCD_TAG_NULL); /* No JavaScript heap, no segments and no log. */
    ep_buffer_u8(out, GCD_TAG_NULL);
    gcd_put_string(out, NULL);
    put_process(out, &content->facts->process);
    put_multipliers(out, content);

    ep_buffer_u8(out, GCD_TAG_REGION); /* No COM records, in a region that forward label 0 ends. */
    ep_buffer_u32(out, 0);
    ep_buffer_u8(out, GCD_TAG_NULL);
    uint64_t region_end = start + out->size;
    ep_buffer_u8(out, GCD_TAG_STRING);
    gcd_put_string(out, GCD_WRITER_NAME EP_VERSION);

    ep_buffer_u8(out, GCD_TAG_BLOB);
    size_t size_field = reserve_u32(out);
    gcd_tail_places places = {
        .fields = gcd_extension_write(out, content->facts, extras, fields_size, content->node_count)};
    fill_u32(out, size_field, out->size - size_field + fields_size);
    places.checksum = out->size - sizeof(uint64_t);
    start += fields_size;
    ep_buffer_u8(out, GCD_TAG_END);
    ep_buffer_u8(out, GCD_TAG_END);

    uint64_t forward_table = start + out->size;
    ep_buffer_u32(out, 1);
    ep_buffer_u32(out, (uint32_t)region_end);
    uint64_t trailer = start + out->size;
    ep_buffer_u32(out, (uint32_t)forward_table);
    ep_buffer_u32(out, (uint32_t)trailer);
    return places;
}
