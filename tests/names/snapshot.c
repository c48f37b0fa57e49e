#include "tests/names/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/namer.h"

enum {
    PAGE_BYTES = 4096,
    MAX_TARGETS = 64,
};

/* Refusing whole pages makes the cache ask for just the bytes that are wanted. */
static size_t read_snapshot(void *context, uint64_t address, void *bytes, size_t size)
{
    snapshot *snapshot = context;
    size_t done = 0;
    while (done < size && size != PAGE_BYTES) {
        uint64_t start = (address + done) / 8 * 8, fresh;
        const uint64_t *word = ep_id_map_find(&snapshot->words, start);
        if (!word && snapshot->is_recording &&
            snapshot->process.read(snapshot->process.context, start, &fresh, 8) == 8)
            word = ep_id_map_add(&snapshot->words, start, fresh);
        if (!word)
            break;
        size_t skip = (address + done) % 8, count = size - done < 8 - skip ? size - done : 8 - skip;
        memcpy((char *)bytes + done, (const char *)word + skip, count);
        done += count;
    }
    return done;
}

gcd_memory_source snapshot_source(snapshot *snapshot)
{
    return (gcd_memory_source){.read = read_snapshot,
                               .context = snapshot,
                               .mappings = snapshot->process.mappings,
                               .mapping_count = snapshot->process.mapping_count};
}

bool snapshot_take(snapshot *snapshot, pid_t pid, ep_error *error)
{
    size_t count;
    *snapshot = (struct snapshot){.is_recording = true};
    if (!gcd_memory_source_of_process(pid, &snapshot->process, error))
        return false;
    gcd_memory_source source = snapshot_source(snapshot);
    bool ok = exercise_runtime(&source, &count, error);
    snapshot->is_recording = false;
    return ok;
}

ep_id_slot *snapshot_pick(const snapshot *snapshot, uint64_t number)
{
    while (!snapshot->words.slots[number % snapshot->words.capacity].used)
        number++;
    return &snapshot->words.slots[number % snapshot->words.capacity];
}

void snapshot_free(void *taken)
{
    snapshot *snapshot = taken;
    if (snapshot->process.close)
        snapshot->process.close(snapshot->process.context);
    ep_id_map_free(&snapshot->words);
}

size_t name_object(gcd_clr *clr, const gcd_namer *namer, uint64_t address, uint32_t skipped)
{
    const gcd_clr_type *type = gcd_clr_type_of_object(clr, address);
    if (!type)
        return 0;
    gcd_type_answer answer = {0};
    namer->describe_type(namer->context, type->method_table, &answer);
    size_t slot_count, member_count;
    const gcd_clr_slot *slots = gcd_clr_slots(clr, type, &slot_count);
    uint64_t targets[MAX_TARGETS],
        length = type->component_size ? gcd_space_u32(gcd_clr_space(clr), address + 8) : 0;
    uint32_t count = type->is_collectible, fields[MAX_TARGETS] = {0}, method = 0, zeros[MAX_TARGETS] = {0};
    targets[0] = 0;
    for (size_t i = skipped; i < slot_count && count < MAX_TARGETS; i++)
        count += (targets[count] = gcd_space_u64(gcd_clr_space(clr), address + slots[i].offset)) != 0;
    gcd_batch_object object = {
        address, type->method_table, type->base_size + length * type->component_size, count, 0, count};
    gcd_naming_batch batch = {&object, 1,     targets, fields,
                              &method, zeros, zeros,   &(gcd_type){.id = type->method_table}};
    namer->name_batch(namer->context, &batch);
    (void)gcd_clr_enum_members(clr, type, &member_count);
    size_t names = (answer.name != NULL) + (method != 0) + member_count;
    for (uint32_t i = 0; i < count; i++)
        names += fields[i] && namer->field_name(namer->context, fields[i] - 1);
    return names;
}

bool exercise_runtime(const gcd_memory_source *source, size_t *name_count, ep_error *error)
{
    gcd_open_namer open;
    gcd_clr *clr = gcd_clr_open(source, error);
    *name_count = 0;
    if (!clr || !gcd_clr_namer_open(clr, NULL, &open, error))
        return false;
    size_t count;
    const gcd_static_slot *statics = open.namer.list_statics(open.namer.context, &count);
    for (size_t i = 0; i < count; i++)
        *name_count += 1 + name_object(clr, &open.namer, statics[i].object, 0) +
                       name_object(clr, &open.namer, statics[i].object, 1);
    bool ok = gcd_clr_check(clr, error);
    gcd_namer_close(&open);
    return ok;
}
