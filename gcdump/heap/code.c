/* The attachment is a series of modules, in varints, texts that end in NUL, and parts that start with their
 * size. A module is one part, so that a later version can add to its end:
 *   name, path, version, flags, 16 bytes of MVID, 20 of the PDB's id, the part of code, the part of lines
 * Code and lines each start with a part of texts, to which they refer by offset. Then
 *   code:  member count, and for each: type, name, assembly, result, arguments, row;
 *          then to the end, for each body: member, use count,
 *            and for each use: step in offset * 8 + kind, member, subject + 1, argument + 1
 *   lines: to the end, for each statement: step in row, offset, line, file */
#include "gcdump/heap/code.h"

#include <stdlib.h>
#include <strings.h>
#include <xxhash.h>

#include "eventpipe/base/search.h"
#include "gcdump/heap/packing.h"

#define MAX_ITEMS (1U << 24)

void gcd_module_pack(const gcd_module *module, ep_buffer *out)
{
    ep_buffer record = {0};
    gcd_put_text(&record, module->name);
    gcd_put_text(&record, module->path);
    gcd_put_text(&record, module->version);
    ep_buffer_varint(&record, module->flags);
    ep_buffer_put(&record, module->mvid, sizeof module->mvid);
    ep_buffer_put(&record, module->pdb_id, sizeof module->pdb_id);
    gcd_put_part(&record, module->code.bytes, module->code.size);
    gcd_put_part(&record, module->lines.bytes, module->lines.size);
    gcd_put_part(out, record.bytes, record.size);
    out->failed |= record.failed;
    ep_buffer_free(&record);
}

ep_cursor gcd_modules_of(const ep_buffer *attachment)
{
    return gcd_cursor_of(attachment);
}

bool gcd_next_module(ep_cursor *modules, gcd_module *module)
{
    ep_cursor in = gcd_get_part(modules, "module");
    module->name = gcd_get_text(&in);
    module->path = gcd_get_text(&in);
    module->version = gcd_get_text(&in);
    module->flags = gcd_get_u32(&in, "flags");
    const uint8_t *ids = ep_cursor_take(&in, GCD_MVID_SIZE + GCD_PDB_ID_SIZE, "ids");
    module->code = gcd_get_part(&in, "code");
    module->lines = gcd_get_part(&in, "lines");
    if (!ids || !ep_cursor_ok(&in))
        return false;
    memcpy(module->mvid, ids, GCD_MVID_SIZE);
    memcpy(module->pdb_id, ids + GCD_MVID_SIZE, GCD_PDB_ID_SIZE);
    return true;
}

bool gcd_module_is_named(const gcd_module *module, const char *name_or_path)
{
    const char *slash = strrchr(name_or_path, '/'), *file = slash ? slash + 1 : name_or_path;
    size_t size = strlen(module->name);
    return strncmp(file, module->name, size) == 0 &&
           (!file[size] || strcasecmp(file + size, ".dll") == 0 || strcasecmp(file + size, ".exe") == 0);
}

const char *gcd_module_version(const ep_buffer *attachment, const char *name_or_path)
{
    const char *version = NULL;
    bool is_ambiguous = false;
    gcd_module module;
    for (ep_cursor modules = gcd_modules_of(attachment); gcd_next_module(&modules, &module);) {
        if (!*module.version || !gcd_module_is_named(&module, name_or_path))
            continue;
        if (strcmp(module.path, name_or_path) == 0)
            return module.version;
        is_ambiguous |= version && strcmp(version, module.version) != 0;
        version = module.version;
    }
    return is_ambiguous ? NULL : version;
}

const char *gcd_cached_version(const gcd_columns *columns, const char *name_or_path, ep_id_map *cache)
{
    uint64_t hash = XXH3_64bits(name_or_path, strlen(name_or_path));
    const uint64_t *known = ep_id_map_find(cache, hash);
    if (known)
        return (const char *)(uintptr_t)*known;
    const char *version = gcd_module_version(gcd_find_attachment(columns, GCD_CODE_ATTACHMENT), name_or_path);
    (void)ep_id_map_add(cache, hash, (uintptr_t)version);
    return version;
}

bool gcd_entry_module(const ep_buffer *attachment, gcd_module *module)
{
    for (ep_cursor modules = gcd_modules_of(attachment); gcd_next_module(&modules, module);)
        if (module->flags & GCD_MODULE_ENTRY)
            return true;
    return false;
}

static ep_cursor take_texts(ep_cursor *in)
{
    ep_cursor texts = gcd_get_part(in, "texts");
    ep_cursor each = texts;
    do
        (void)gcd_get_text(&each);
    while (ep_cursor_left(&each));
    if (!ep_cursor_ok(&each))
        ep_cursor_reject(in, "texts");
    return texts;
}

static const char *take_text_in(ep_cursor *in, const ep_cursor *texts)
{
    uint32_t offset = gcd_get_index(in, texts->size, "text");
    if (offset > 0 && texts->bytes[offset - 1] != 0)
        ep_cursor_reject(in, "text");
    return (const char *)texts->bytes + offset;
}

static bool take_body(ep_cursor *in, gcd_code *code, size_t *body_capacity, size_t *use_capacity)
{
    gcd_body body = {.member = gcd_get_index(in, code->member_count, "method"),
                     .first_use = (uint32_t)code->use_count};
    body.use_count = (uint32_t)gcd_get_count(in, MAX_ITEMS - code->use_count, "use count");
    if (!ep_array_reserve(&code->bodies, body_capacity, code->body_count + 1, sizeof body) ||
        !ep_array_reserve(&code->uses, use_capacity, code->use_count + body.use_count + 1, sizeof(gcd_use)))
        return false;
    code->bodies[code->body_count++] = body;
    for (uint32_t i = 0, offset = 0; i < body.use_count; i++) {
        gcd_use *use = &code->uses[code->use_count++];
        uint32_t step = gcd_get_u32(in, "step");
        use->kind = (gcd_use_kind)(step % GCD_USE_KINDS);
        use->offset = offset += step / GCD_USE_KINDS;
        use->member = gcd_get_index(in, code->member_count, "member");
        use->subject = gcd_get_index(in, code->member_count + 1, "subject") - 1;
        use->argument = gcd_get_index(in, code->member_count + 1, "argument") - 1;
    }
    return true;
}

bool gcd_code_unpack(ep_cursor packed, gcd_code *code)
{
    *code = (gcd_code){0};
    if (packed.size == 0)
        return true;
    ep_cursor texts = take_texts(&packed);
    code->member_count = gcd_get_count(&packed, MAX_ITEMS, "member count");
    if (!(code->members = calloc(code->member_count + 1, sizeof *code->members)))
        return false;
    for (size_t i = 0; i < code->member_count; i++) {
        gcd_member *member = &code->members[i];
        member->type = take_text_in(&packed, &texts);
        member->name = take_text_in(&packed, &texts);
        member->assembly = take_text_in(&packed, &texts);
        member->result = take_text_in(&packed, &texts);
        member->arguments = take_text_in(&packed, &texts);
        member->row = gcd_get_u32(&packed, "row");
    }
    for (size_t bodies = 0, uses = 0; ep_cursor_left(&packed);)
        if (!take_body(&packed, code, &bodies, &uses))
            return false;
    if (!ep_cursor_ok(&packed))
        gcd_code_free(code);
    return true;
}

void gcd_code_free(gcd_code *code)
{
    free(code->members);
    free(code->bodies);
    free(code->uses);
    *code = (gcd_code){0};
}

const gcd_body *gcd_body_at(const gcd_code *code, uint32_t row)
{
    size_t at = EP_PARTITION_POINT(i, code->body_count, code->members[code->bodies[i].member].row < row);
    return at < code->body_count && code->members[code->bodies[at].member].row == row ? &code->bodies[at]
                                                                                      : NULL;
}

bool gcd_lines_unpack(ep_cursor packed, gcd_lines *lines)
{
    *lines = (gcd_lines){0};
    if (packed.size == 0)
        return true;
    ep_cursor texts = take_texts(&packed);
    size_t capacity = 0;
    for (uint32_t row = 0; ep_cursor_left(&packed);) {
        if (!ep_array_reserve(&lines->items, &capacity, lines->count + 1, sizeof *lines->items))
            return false;
        gcd_line *line = &lines->items[lines->count++];
        line->row = row += gcd_get_u32(&packed, "row");
        line->offset = gcd_get_u32(&packed, "offset");
        line->line = gcd_get_u32(&packed, "line");
        line->file = take_text_in(&packed, &texts);
    }
    if (!ep_cursor_ok(&packed))
        lines->count = 0;
    return true;
}

const gcd_line *gcd_line_at(const gcd_lines *lines, uint32_t row, uint32_t offset)
{
    const gcd_line *items = lines->items;
    size_t low = EP_PARTITION_POINT(i, lines->count,
                                    items[i].row < row || (items[i].row == row && items[i].offset <= offset));
    if (low > 0 && lines->items[low - 1].row == row)
        return &lines->items[low - 1];
    return low < lines->count && lines->items[low].row == row ? &lines->items[low] : NULL;
}
