/* The names of a dump's types and fields, spelled as dotnet-gcdump spells them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/heap/limits.h"
#include "gcdump/sources/trace/assembly.h"

typedef struct naming {
    gcd_assembly *assembly;
    ep_buffer name;
    bool takes_nameless, saw_nameless;
} naming;

static void write_name(ep_buffer *out, const ep_type_record *record)
{
    bool is_wrapper = record->name.size && (record->flags & EP_TYPE_COM_WRAPPER);
    ep_buffer_rewind(out, 0);
    ep_buffer_string(out, is_wrapper ? "[RCW " : "");
    if (record->name.size)
        gcd_spell_type_name(out, record->name);
    else
        ep_buffer_printf(out, "%s%" PRIx32 ")",
                         record->flags & EP_TYPE_NAME_IN_SYMBOLS ? GCD_NAME_IN_SYMBOLS_PREFIX
                         : record->flags & EP_TYPE_ARRAY         ? GCD_NAMELESS_ARRAY_PREFIX
                                                                 : GCD_NAMELESS_PREFIX,
                         record->token);
    ep_buffer_string(out, is_wrapper ? "]" : "");
    ep_buffer_u8(out, 0);
}

static bool define(gcd_type_names *types, uint64_t id, const gcd_type *type, uint32_t *index, ep_error *error)
{
    return gcd_type_names_put(types, type, index, error) && gcd_type_names_bind(types, id, *index, error);
}

/* Defines a type as the events give it, with whatever the namer adds. */
static bool define_with_namer(gcd_assembly *assembly, uint64_t id, gcd_type type, uint32_t *index,
                              ep_error *error)
{
    const gcd_namer *namer = assembly->options.namer;
    gcd_type_answer answer = {0};
    if (namer && namer->describe_type)
        namer->describe_type(namer->context, id, &answer);
    ep_buffer spelled = {0}, qualified = {0};
    if (answer.event_name) {
        gcd_spell_type_name(&spelled, ep_text_of(answer.event_name));
        ep_buffer_u8(&spelled, 0);
    }
    if (spelled.size && !spelled.failed && gcd_type_is_unnamed(&type)) {
        type.name = (char *)spelled.bytes;
        type.module = answer.module ? (char *)answer.module : type.module;
    } else if (spelled.size && !spelled.failed && strcmp((const char *)spelled.bytes, type.name) != 0) {
        answer = (gcd_type_answer){0}; /* The type was unloaded, and another has its id now. */
    }
    if (answer.name && !spelled.failed && strcmp(answer.name, type.name) != 0) {
        ep_buffer_utf8(&qualified, ep_text_limit(ep_text_of(answer.name), GCD_MAX_NAME_UNITS));
        ep_buffer_u8(&qualified, 0);
        type.stock_name = type.name;
        type.name = (char *)qualified.bytes;
    }
    type.traits |= answer.traits;
    bool ok = spelled.failed || qualified.failed ? ep_fail_memory(error, "the types")
                                                 : define(&assembly->types, id, &type, index, error);
    ep_buffer_free(&spelled);
    ep_buffer_free(&qualified);
    return ok;
}

bool gcd_add_undescribed_type(gcd_assembly *assembly, uint64_t id, uint32_t *type, ep_error *error)
{
    char name[32];
    (void)snprintf(name, sizeof name, GCD_UNDESCRIBED_PREFIX "%" PRIx64, id);
    return define_with_namer(assembly, id, (gcd_type){.name = name}, type, error);
}

static uint32_t traits_of(const ep_type_record *record)
{
    return GCD_TRAIT_SHAPE_STATED | (record->flags & EP_TYPE_ARRAY ? GCD_TRAIT_ARRAY : 0U) |
           (record->flags & EP_TYPE_DELEGATE ? GCD_TRAIT_DELEGATE : 0U) |
           (record->flags & EP_TYPE_FINALIZABLE ? GCD_TRAIT_FINALIZABLE : 0U) |
           (record->element_type == EP_ELEMENT_STRING ? GCD_TRAIT_STRING : 0U);
}

/* The events give a nested type no outer class, so only its definition tells it from another of its name. */
static uint32_t token_of(const ep_type_record *record)
{
    const uint32_t type_definitions = 0x02, row = 0xFFFFFF;
    bool is_definition =
        record->token >> 24 == type_definitions && !(record->flags & EP_TYPE_NAME_IN_SYMBOLS);
    return is_definition && record->name.size ? record->token & row : 0;
}

static bool take_type(naming *names, const ep_type_record *record, ep_error *error)
{
    gcd_assembly *assembly = names->assembly;
    names->saw_nameless |= record->name.size == 0;
    if ((record->name.size == 0 && !names->takes_nameless) ||
        ep_id_map_find(&assembly->types.by_id, record->type_id))
        return true;
    if (record->name.size / 2 > GCD_MAX_NAME_UNITS)
        return ep_fail(error, EP_E_LIMIT, "a type's name passes the limit of %u characters",
                       GCD_MAX_NAME_UNITS);
    write_name(&names->name, record);
    if (names->name.failed)
        return ep_fail_memory(error, "the types");

    char unknown_module[32];
    const uint64_t *path = ep_id_map_find(&assembly->catalog.module_ids, record->module_id);
    if (!path)
        (void)snprintf(unknown_module, sizeof unknown_module, "Module(0x%" PRIx64 ")", record->module_id);
    const char *module = path ? (const char *)assembly->catalog.module_paths.bytes + *path : unknown_module;
    gcd_type type = {.name = (char *)names->name.bytes,
                     .module = (char *)module,
                     .traits = traits_of(record),
                     .token = token_of(record)};
    uint32_t index;
    if (record->flags & EP_TYPE_NAME_IN_SYMBOLS)
        assembly->facts.process.family = GCD_FAMILY_NATIVEAOT;
    /* The id that one of our hosts gives a type lasts only for one dump. */
    if (!assembly->catalog.is_ours && strcmp(type.name, "System.String") == 0)
        assembly->facts.process.string_type_id = record->type_id;
    return define_with_namer(assembly, record->type_id, type, &index, error);
}

static bool take_types_of(naming *names, const gcd_entry *entry, ep_error *error)
{
    gcd_catalog *catalog = &names->assembly->catalog;
    if (entry->kind != EP_BULK_TYPE || entry->pid != catalog->entries[catalog->first].pid)
        return true;
    ep_codec records = gcd_catalog_open(catalog, entry);
    for (uint32_t i = 0; i < entry->count; i++) {
        ep_type_record record = {0};
        ep_code_type_record(&records, &record);
        if (!gcd_catalog_check(catalog, &records, error) || !take_type(names, &record, error))
            return false;
    }
    return true;
}

/* A type may be described at any time, and an unloaded type's id may be used again, so the last
 * description up to the dump's end counts, or failing that the first one after it. */
static bool take_types(naming *names, ep_error *error)
{
    const gcd_catalog *catalog = &names->assembly->catalog;
    for (size_t i = 0; i < catalog->entry_count; i++)
        if (!take_types_of(names, &catalog->entries[i < catalog->end ? catalog->end - 1 - i : i], error))
            return false;
    return true;
}

/* Those that this dump has no use for are kept too, so that it can pass them on. */
static bool add_known_names(gcd_type_names *types, const gcd_type_names *known, ep_error *error)
{
    return gcd_type_names_fit(known, types->runtime_pid, error) && gcd_type_names_merge(types, known, error);
}

static bool take_field(gcd_assembly *assembly, const ep_field_name_record *record)
{
    if (record->field_id == 0 || record->field_id >= assembly->field_id_limit || record->name.size == 0)
        return true;
    char *name = ep_text_copy(record->name);
    uint32_t index =
        name ? gcd_type_table_add(&assembly->field_names, name, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    free(name);
    assembly->fields_by_id[record->field_id] = index + GCD_FIRST_NAMED_FIELD;
    return index != GCD_NO_TYPE;
}

static bool take_fields_of(gcd_assembly *assembly, const gcd_entry *entry, ep_error *error)
{
    ep_codec records = gcd_catalog_open(&assembly->catalog, entry);
    for (uint32_t i = 0; i < entry->count; i++) {
        ep_field_name_record record = {0};
        ep_code_field_name_record(&records, &record);
        if (!gcd_catalog_check(&assembly->catalog, &records, error))
            return false;
        if (!take_field(assembly, &record))
            return ep_fail_memory(error, "the names of fields");
    }
    return true;
}

/* Ids count up from 1, so an array holds them. Its spare room is for those that follow a lost event. */
static bool take_fields(gcd_assembly *assembly, ep_error *error)
{
    const size_t spare_ids = 16384;
    const gcd_catalog *catalog = &assembly->catalog;
    size_t count = 0;
    for (size_t i = catalog->first; i < catalog->end; i++)
        count += catalog->entries[i].kind == EP_BULK_FIELD_NAME ? catalog->entries[i].count : 0;
    if (count > GCD_MAX_TYPES)
        return ep_fail(error, EP_E_LIMIT, "the dump has more fields than the limit of %u", GCD_MAX_TYPES);
    assembly->field_id_limit = count + spare_ids;
    assembly->fields_by_id = calloc(assembly->field_id_limit, sizeof *assembly->fields_by_id);
    bool ok = assembly->fields_by_id || ep_fail_memory(error, "the names of fields");
    for (size_t i = catalog->first; i < catalog->end && ok; i++)
        ok = catalog->entries[i].kind != EP_BULK_FIELD_NAME ||
             take_fields_of(assembly, &catalog->entries[i], error);
    return ok;
}

bool gcd_assemble_types(gcd_assembly *assembly, ep_error *error)
{
    const gcd_type_names *known = assembly->options.known_names;
    naming names = {.assembly = assembly};
    uint32_t undefined;
    assembly->types.runtime_pid = assembly->facts.process.runtime_pid;
    bool ok = gcd_type_names_put(&assembly->types,
                                 &(gcd_type){.name = (char *)GCD_UNDEFINED_NAME, .kind = GCD_TYPE_UNDEFINED},
                                 &undefined, error) &&
              take_types(&names, error) && (!known || add_known_names(&assembly->types, known, error));
    names.takes_nameless = true;
    ok = ok && (!names.saw_nameless || take_types(&names, error)) && take_fields(assembly, error);
    ep_buffer_free(&names.name);
    return ok;
}
