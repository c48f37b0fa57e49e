#include "gcdump/analysis/sites/program.h"

#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/heap/packed_tables.h"
#include "gcdump/heap/state.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "gcdump/sources/trace/frame_names.h"

#define MAX_LINES_LISTED 3

/* By the conventions of .NET's names. The first row that fits counts. */
static const struct {
    gcd_verb verb;
    const char *names;
} verbs[] = {
    {GCD_VERB_REMOVE,
     "Remove* TryRemove* remove_* Clear* Dequeue* TryDequeue* Pop TryPop* TryTake TryRead ReadAsync "
     "ReadAllAsync GetConsumingEnumerable Unsubscribe* Unregister* Evict* Compact ExceptWith Detach*"},
    {GCD_VERB_READ,
     "get_* Contains* TryGet* TryPeek Peek Get*Enumerator MoveNext* Count Any Enter Exit To* Invoke "
     "Equals GetHashCode IndexOf GetAwaiter GetResult ConfigureAwait Dispose* Close Stop* Cancel* Free "
     "Release* Complete CopyTo op_*"},
    {GCD_VERB_ADD,
     "Add* TryAdd* add_* GetOrAdd* GetOrCreate* Insert* Enqueue* TryEnqueue Push* Append AppendLine "
     "set_Item Set SetItem Put* TryWrite WriteAsync Post OnNext Subscribe* Register* UnsafeRegister "
     "OnChange ContinueWith Attach* Track* Intern Alloc Start* Combine Concat UnionWith CreateEntry "
     "CreateLinked* Schedule*"},
};

static gcd_verb verb_of(const gcd_member *member)
{
    gcd_span name = {member->name, strlen(member->name)};
    if (strcmp(member->type, "System.Linq.Enumerable") == 0 ||
        (strcmp(member->type, "System.String") == 0 && strcmp(member->name, "Intern") != 0) ||
        ep_starts_with(member->type, "System.Runtime.CompilerServices.Async"))
        return GCD_VERB_READ;
    for (size_t i = 0; i < EP_COUNT_OF(verbs); i++)
        if (gcd_span_in(name, verbs[i].names))
            return verbs[i].verb;
    return GCD_VERB_OTHER;
}

/* Names */

uint64_t gcd_key_of(const char *text, size_t size)
{
    return XXH3_64bits(text, size);
}

static void dot_nested_types(ep_buffer *name, size_t from)
{
    for (size_t i = from; i < name->size; i++)
        if (name->bytes[i] == '+')
            name->bytes[i] = '.';
}

uint64_t gcd_exact_key(const char *name)
{
    char storage[GCD_MAX_NAME];
    ep_buffer plain = ep_buffer_over(storage, sizeof storage);
    gcd_put_without_generics(&plain, name, strlen(name));
    return gcd_key_of(storage, plain.size);
}

/* A name that has been through gcd_put_method gives the same key. */
uint64_t gcd_written_key(const char *method)
{
    char storage[GCD_MAX_NAME];
    ep_buffer written = ep_buffer_over(storage, sizeof storage);
    (void)gcd_put_source_method(&written, method);
    dot_nested_types(&written, 0);
    return gcd_key_of(storage, written.size - (written.size > 0 && storage[written.size - 1] == ' '));
}

uint64_t gcd_field_key(const char *field)
{
    gcd_span written = gcd_field_as_written(field);
    return gcd_key_of(written.start, written.size);
}

void gcd_put_method(ep_buffer *out, const char *runtime_name)
{
    size_t start = out->size;
    bool is_lambda = gcd_put_source_method(out, runtime_name);
    dot_nested_types(out, start);
    ep_buffer_string(out, is_lambda ? " (lambda)" : "");
}

static const char *full_name(const gcd_member *member, char storage[GCD_MAX_NAME])
{
    ep_buffer name = ep_buffer_over(storage, GCD_MAX_NAME - 1);
    ep_buffer_string(&name, member->type);
    ep_buffer_put(&name, ".", *member->name != '\0');
    ep_buffer_string(&name, member->name);
    storage[name.size] = '\0';
    return storage;
}

void gcd_put_routine(ep_buffer *out, const gcd_routine *routine)
{
    char storage[GCD_MAX_NAME];
    gcd_put_method(out, full_name(gcd_member_of(routine), storage));
}

/* An accessor has the name of its property or event. */
static uint64_t name_key(const char *name)
{
    const char *underscore = strchr(name, '_');
    bool is_accessor =
        underscore && gcd_span_in((gcd_span){name, (size_t)(underscore - name)}, "get set add remove");
    return gcd_field_key(is_accessor ? underscore + 1 : name);
}

static gcd_member_keys keys_of(const gcd_member *member)
{
    char storage[GCD_MAX_NAME];
    const char *name = full_name(member, storage);
    return (gcd_member_keys){.exact = gcd_exact_key(name),
                             .written = gcd_written_key(name),
                             .type = gcd_key_of(member->type, strlen(member->type)),
                             .name = name_key(member->name),
                             .verb = verb_of(member)};
}

/* The evidence */

static bool copy_attachment(const gcd_graph *graph, const char *name, ep_buffer *copy)
{
    ep_cursor bytes = gcd_cursor_of(gcd_find_attachment(&graph->columns, name));
    ep_buffer_put(copy, bytes.bytes, bytes.size);
    return !copy->failed;
}

/* The nodes of roots come first. */
static bool note_roots(gcd_site_evidence *evidence, const gcd_graph *graph)
{
    gcd_state_reader states = gcd_read_states(graph);
    size_t capacity = 0;
    for (gcd_state state; gcd_next_state(&states, &state) && !gcd_node_is_object(graph, state.node);) {
        const gcd_type *root = gcd_node_type(graph, state.node);
        if (!root->owner || !(state.flags & GCD_STATE_HAS_IL_OFFSET))
            continue;
        if (!ep_array_reserve(&evidence->roots, &capacity, evidence->root_count + 1, sizeof *evidence->roots))
            return false;
        evidence->roots[evidence->root_count++] =
            (gcd_root_place){gcd_exact_key(root->owner) + root->token, state.position};
    }
    return true;
}

gcd_site_evidence *gcd_site_evidence_take(const gcd_graph *graph, const uint32_t *node_groups)
{
    gcd_site_evidence *evidence = calloc(1, sizeof *evidence);
    ep_error error = {0};
    bool ok = evidence && copy_attachment(graph, GCD_CODE_ATTACHMENT, &evidence->packed_code) &&
              copy_attachment(graph, GCD_SURVIVORS_ATTACHMENT, &evidence->packed_survivors) &&
              copy_attachment(graph, GCD_ALLOCATIONS_ATTACHMENT, &evidence->packed_totals) &&
              gcd_survivors_unpack(gcd_cursor_of(&evidence->packed_survivors), &evidence->survivors) &&
              gcd_match_survivors(evidence, graph, node_groups) && note_roots(evidence, graph) &&
              (gcd_allocations_unpack(evidence->packed_totals.bytes, evidence->packed_totals.size,
                                      &evidence->totals, &error) ||
               error.status != EP_E_MEMORY);
    if (ok)
        return evidence;
    gcd_site_evidence_free(evidence);
    return NULL;
}

void gcd_site_evidence_free(gcd_site_evidence *evidence)
{
    if (!evidence)
        return;
    for (gcd_unit *unit = evidence->units; evidence->unit_count > 0; unit++, evidence->unit_count--) {
        ep_buffer_free(&unit->code_storage);
        ep_buffer_free(&unit->lines_storage);
        gcd_code_free(&unit->code);
        free(unit->lines.items);
        free(unit->keys);
    }
    ep_buffer_free(&evidence->packed_code);
    ep_buffer_free(&evidence->packed_survivors);
    ep_buffer_free(&evidence->packed_totals);
    gcd_survivors_free(&evidence->survivors);
    gcd_allocations_free(&evidence->totals);
    ep_id_map_free(&evidence->routines_by_name);
    ep_id_map_free(&evidence->call_counts);
    ep_id_map_free(&evidence->own_types);
    free(evidence->samples);
    free(evidence->roots);
    free(evidence->units);
    free(evidence->routines);
    free(evidence);
}

const char *gcd_library_version(const gcd_site_evidence *evidence, const char *module)
{
    return evidence && module ? gcd_module_version(&evidence->packed_code, module) : NULL;
}

void gcd_load_unit(gcd_site_evidence *evidence, gcd_unit *unit, const char *sysroot)
{
    if (unit->is_loaded)
        return;
    unit->is_loaded = true;
    const gcd_module *module = &unit->module;
    gcd_module entry;
    if (sysroot && (module->code.size == 0 || module->lines.size == 0))
        gcd_complete_module(module, gcd_entry_module(&evidence->packed_code, &entry) ? &entry : NULL, sysroot,
                            &unit->code_storage, &unit->lines_storage);
    bool ok =
        !unit->code_storage.failed && !unit->lines_storage.failed &&
        gcd_code_unpack(module->code.size ? module->code : gcd_cursor_of(&unit->code_storage), &unit->code) &&
        gcd_lines_unpack(module->lines.size ? module->lines : gcd_cursor_of(&unit->lines_storage),
                         &unit->lines) &&
        (unit->keys = calloc(unit->code.member_count + 1, sizeof *unit->keys));
    if (!ok)
        gcd_code_free(&unit->code);
    evidence->failed |= !ok;
    for (size_t i = 0; ok && i < unit->code.member_count; i++)
        unit->keys[i] = keys_of(&unit->code.members[i]);
    for (size_t i = 0; ok && i < unit->code.use_count; i++) {
        gcd_use_kind kind = unit->code.uses[i].kind;
        unit->keys[unit->code.uses[i].member].is_field |=
            kind == GCD_USE_LOAD || kind == GCD_USE_STORE || kind == GCD_USE_CLEAR;
    }
}

static bool add_routine(gcd_site_evidence *evidence, const gcd_unit *unit, const gcd_body *body)
{
    uint64_t written = unit->keys[body->member].written;
    uint64_t *first = ep_id_map_add(&evidence->routines_by_name, written, 0);
    if (!first || !ep_array_reserve(&evidence->routines, &evidence->routine_capacity,
                                    evidence->routine_count + 1, sizeof(gcd_routine)))
        return false;
    evidence->routines[evidence->routine_count++] = (gcd_routine){unit, body, (uint32_t)*first};
    *first = evidence->routine_count;
    for (const gcd_use *use = unit->code.uses + body->first_use, *end = use + body->use_count; use < end;
         use++) {
        if (!gcd_is_call(use) || unit->keys[use->member].written == written)
            continue;
        uint64_t *count = ep_id_map_add(&evidence->call_counts, unit->keys[use->member].written, 0);
        if (!count)
            return false;
        ++*count;
    }
    return true;
}

/* What the user calls the application counts too, though only a sysroot can have its code. */
static bool is_own_module(const gcd_module *module, const gcd_application *application)
{
    gcd_type type = {.name = (char *)module->name, .module = (char *)module->path};
    return (module->flags & GCD_MODULE_OWN) ||
           (application && application->text_count > 0 &&
            gcd_owner_of_type(application, &type, (gcd_meaning){0}) == GCD_BY_APPLICATION);
}

bool gcd_open_program(gcd_site_evidence *evidence, const char *sysroot, const gcd_application *application)
{
    if (!evidence || evidence->is_open)
        return !evidence || !evidence->failed;
    evidence->is_open = true;
    gcd_module module;
    size_t capacity = 0;
    for (ep_cursor modules = gcd_modules_of(&evidence->packed_code);
         !evidence->failed && gcd_next_module(&modules, &module);) {
        evidence->failed =
            !ep_array_reserve(&evidence->units, &capacity, evidence->unit_count + 1, sizeof(gcd_unit));
        if (!evidence->failed)
            evidence->units[evidence->unit_count++] =
                (gcd_unit){.module = module, .is_own = is_own_module(&module, application)};
    }
    for (size_t i = 0; i < evidence->unit_count; i++) {
        gcd_unit *unit = &evidence->units[i];
        if (unit->is_own) {
            gcd_load_unit(evidence, unit, sysroot);
            evidence->lacks_code |= (unit->module.flags & GCD_MODULE_CUT) ||
                                    unit->module.code.size + unit->code_storage.size == 0;
        }
        for (size_t member = 0; member < unit->code.member_count; member++)
            if (*unit->code.members[member].type && !*unit->code.members[member].assembly)
                evidence->failed |= !gcd_mark(&evidence->own_types, unit->keys[member].type, 1);
        for (size_t body = 0; !evidence->failed && body < unit->code.body_count; body++)
            evidence->failed = !add_routine(evidence, unit, &unit->code.bodies[body]);
    }
    return !evidence->failed;
}

/* Routines */

const gcd_routine *gcd_routine_named(const gcd_site_evidence *evidence, uint64_t written)
{
    const uint64_t *first = ep_id_map_find(&evidence->routines_by_name, written);
    return first && *first ? &evidence->routines[*first - 1] : NULL;
}

const gcd_routine *gcd_next_alike(const gcd_site_evidence *evidence, const gcd_routine *routine)
{
    return routine->next_alike ? &evidence->routines[routine->next_alike - 1] : NULL;
}

/* A module in a bundle has no path of its own, so the name and the token must do. */
const gcd_routine *gcd_routine_of_frame(const gcd_site_evidence *evidence, const gcd_sampled_frame *frame)
{
    const gcd_routine *routine = gcd_routine_named(evidence, gcd_written_key(frame->method));
    while (routine && gcd_member_of(routine)->row != (frame->token & 0xFFFFFF))
        routine = gcd_next_alike(evidence, routine);
    return routine;
}

uint64_t gcd_call_count(const gcd_site_evidence *evidence, uint64_t written)
{
    const uint64_t *count = ep_id_map_find(&evidence->call_counts, written);
    return count ? *count : 0;
}

/* Where the dump lists its modules, they say. Otherwise names must. */
bool gcd_is_own_frame(const gcd_site_evidence *evidence, const gcd_site_request *request, const char *method,
                      const char *module)
{
    for (size_t i = 0; i < evidence->unit_count; i++)
        if (gcd_module_is_named(&evidence->units[i].module, module))
            return evidence->units[i].is_own;
    gcd_type type = {.name = (char *)method, .module = (char *)module};
    return request->application &&
           (*module ? gcd_owner_of_type(request->application, &type, (gcd_meaning){0})
                    : gcd_owner_of_member(request->application, method)) >= GCD_BY_UNKNOWN;
}

bool gcd_is_constructor(const gcd_routine *routine)
{
    return gcd_member_of(routine)->name[0] == '.';
}

/* The second is what a method calls that the runtime itself suspends. */
bool gcd_is_await(const gcd_member *member)
{
    return ep_starts_with(member->name, "Await") &&
           ep_starts_with(member->type, "System.Runtime.CompilerServices.Async");
}

gcd_statement gcd_statement_at(const gcd_routine *routine, uint32_t offset)
{
    return (gcd_statement){routine, gcd_line_at(&routine->unit->lines, gcd_member_of(routine)->row, offset)};
}

gcd_callee gcd_callee_named(const char *method)
{
    const char *dot = strrchr(method, '.');
    return (gcd_callee){gcd_written_key(method), name_key(dot ? dot + 1 : method)};
}

bool gcd_may_call(const gcd_routine *routine, const gcd_use *use, gcd_callee callee)
{
    const gcd_member_keys *keys = &routine->unit->keys[use->member];
    return gcd_is_call(use) && (keys->written == callee.written ||
                                (use->kind == GCD_USE_VIRTUAL_CALL && keys->name == callee.name));
}

uint32_t gcd_offset_of_call(const gcd_routine *routine, uint32_t offset, gcd_callee callee)
{
    const gcd_line *line = offset == GCD_NO_OFFSET ? NULL : gcd_statement_at(routine, offset).line;
    for (const gcd_use *use = gcd_uses_of(routine);
         line && use < gcd_uses_of(routine) + routine->body->use_count; use++)
        if (use->offset >= line->offset && gcd_may_call(routine, use, callee))
            return use->offset;
    return offset;
}

uint64_t gcd_statement_key(gcd_statement statement)
{
    return gcd_keys_of(statement.routine)->written + (statement.line ? statement.line->line : 0);
}

/* The line of a method */

/* The lines at which a method may stand. */
typedef struct line_list {
    const gcd_line *lines[MAX_LINES_LISTED];
    size_t count; /* One more than fits, if there are too many. */
} line_list;

static void list_line(line_list *list, const gcd_routine *routine, uint32_t offset)
{
    const gcd_line *line = gcd_statement_at(routine, offset).line;
    if (list->count > MAX_LINES_LISTED)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (list->lines[i]->line == line->line)
            return;
    if (list->count < MAX_LINES_LISTED)
        list->lines[list->count] = line;
    list->count++;
}

/* With none or too many, the method's first stands for them. */
static bool put_lines(ep_buffer *out, const gcd_routine *routine, line_list list)
{
    if (routine && (list.count == 0 || list.count > MAX_LINES_LISTED))
        list = (line_list){{gcd_statement_at(routine, 0).line}, 1};
    for (size_t i = 0; i < list.count; i++)
        ep_buffer_printf(out, "%s%s%u", i ? " or " : list.lines[i]->file, i ? "" : ":", list.lines[i]->line);
    return routine != NULL;
}

static bool is_lambda(const gcd_routine *routine)
{
    const gcd_member *member = gcd_member_of(routine);
    return strstr(member->name, ">b__") || strstr(member->type, ">b__");
}

/* The one routine with lines that the name can mean, at this row unless it is 0. The stub that starts a state
 * machine has none. */
static const gcd_routine *find_routine(gcd_site_evidence *evidence, const char *method, uint32_t row)
{
    if (!evidence || !method || !gcd_open_program(evidence, NULL, NULL))
        return NULL;
    const gcd_routine *found[2] = {NULL, NULL}; /* By its exact name, and by its written one. */
    size_t counts[2] = {0, 0};
    uint64_t exact = gcd_exact_key(method);
    bool names_lambda = strstr(method, "(lambda)") || strstr(method, ">b__");
    for (const gcd_routine *routine = gcd_routine_named(evidence, gcd_written_key(method)); routine;
         routine = gcd_next_alike(evidence, routine)) {
        const char *name = gcd_member_of(routine)->name;
        bool is_part =
            strchr(gcd_member_of(routine)->type, '<') && name[0] != '<' && strcmp(name, "MoveNext") != 0;
        if (!gcd_statement_at(routine, 0).line || is_lambda(routine) != names_lambda || is_part)
            continue;
        if (row && gcd_member_of(routine)->row != row)
            continue;
        size_t how = gcd_keys_of(routine)->exact == exact ? 0 : 1;
        found[how] = routine;
        counts[how]++;
    }
    size_t how = counts[0] > 0 ? 0 : 1;
    return counts[how] == 1 ? found[how] : NULL;
}

/* Awaits are numbered in the order of the code. */
bool gcd_put_method_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, int await)
{
    const gcd_routine *routine = find_routine(evidence, method, 0);
    line_list list = {0};
    for (int i = 0, number = 0; routine && i < (int)routine->body->use_count; i++) {
        const gcd_use *use = &gcd_uses_of(routine)[i];
        if (gcd_is_await(&routine->unit->code.members[use->member]) &&
            (number++ == await || await == GCD_ANY_AWAIT))
            list_line(&list, routine, use->offset);
    }
    return put_lines(out, routine, list);
}

bool gcd_put_offset_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, uint32_t offset)
{
    const gcd_routine *routine = find_routine(evidence, method, 0);
    line_list list = {0};
    if (routine)
        list_line(&list, routine, offset);
    return put_lines(out, routine, list);
}

bool gcd_put_root_line(ep_buffer *out, gcd_site_evidence *evidence, const gcd_type *root)
{
    const gcd_routine *routine =
        root && !root->field ? find_routine(evidence, root->owner, root->token & 0xFFFFFF) : NULL;
    line_list list = {0};
    for (size_t i = 0; routine && i < evidence->root_count; i++)
        if (evidence->roots[i].method == gcd_exact_key(root->owner) + root->token)
            list_line(&list, routine, evidence->roots[i].offset);
    return put_lines(out, routine, list);
}
