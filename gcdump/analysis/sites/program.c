#include "gcdump/analysis/sites/program.h"

#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/heap/packing.h"
#include "gcdump/heap/state.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "gcdump/sources/trace/methods.h"

#define MAX_SETUP_DEPTH 4
#define UNIT_SIZE 8U

enum {
    BY_SETUP = 1,
    BY_MAIN = 2,
    BY_REPEATED = 4,
};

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

static const char setup_names[] = "Add* Build* Configure* Connect* Create* Init* Map* Register* Set* Use*";

static const char runners[] =
    "Run* Advance* Pump* Tick* Poll* Drain* Flush* Dispatch* Step DoEvents Process*Queue* Process*Events "
    "Wait WaitAll "
    "Cancel* Execute*Callback* SetResult TrySet* Reload Raise* Fire* Trigger* Publish* Notify* OnNext";

static gcd_verb verb_named(const char *name)
{
    for (size_t i = 0; i < EP_COUNT_OF(verbs); i++)
        if (gcd_span_in((gcd_span){name, strlen(name)}, verbs[i].names))
            return verbs[i].verb;
    return GCD_VERB_OTHER;
}

bool gcd_runs_stored_work(const char *name)
{
    return gcd_span_in((gcd_span){name, strlen(name)}, runners);
}

static gcd_verb verb_of(const gcd_member *member)
{
    if (strcmp(member->type, "System.Linq.Enumerable") == 0 ||
        (strcmp(member->type, "System.String") == 0 && strcmp(member->name, "Intern") != 0) ||
        ep_starts_with(member->type, "System.Runtime.CompilerServices.Async"))
        return GCD_VERB_READ;
    return verb_named(member->name);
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

uint64_t gcd_outer_key(const char *type)
{
    return gcd_key_of(type, strcspn(type, "+<[`"));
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

/* Samples and objects */

#define DELIMITERS "<>[],"

/* Copies a name up to the next delimiter, without generic arities, and returns that delimiter. */
static const char *take_part(const char *name, ep_buffer *part)
{
    ep_buffer_rewind(part, 0);
    while (*name && !strchr(DELIMITERS, *name)) {
        if (*name == '`')
            name += 1 + strspn(name + 1, "0123456789");
        else
            ep_buffer_u8(part, (uint8_t)*name++);
    }
    return name;
}

/* Either name may lack the classes that a type is nested in. */
static bool is_same_part(const ep_buffer *a, const ep_buffer *b)
{
    const ep_buffer *full = a->size > b->size ? a : b;
    const ep_buffer *part = a->size > b->size ? b : a;
    if (a->failed || b->failed)
        return false;
    size_t outer = full->size - part->size;
    return (outer == 0 || full->bytes[outer - 1] == '+') &&
           memcmp(full->bytes + outer, part->bytes, part->size) == 0;
}

bool gcd_is_same_type(const char *runtime_name, const char *dump_name)
{
    uint8_t storage[2][1024];
    ep_buffer runtime_part = ep_buffer_over(storage[0], sizeof storage[0]);
    ep_buffer dump_part = ep_buffer_over(storage[1], sizeof storage[1]);
    for (;; runtime_name++, dump_name++) {
        runtime_name = take_part(runtime_name, &runtime_part);
        dump_name = take_part(dump_name, &dump_part);
        if (!is_same_part(&runtime_part, &dump_part) ||
            gcd_common_bracket(*runtime_name) != gcd_common_bracket(*dump_name))
            return false;
        if (!*runtime_name)
            return true;
    }
}

static bool is_sampled_object(const gcd_graph *graph, gcd_node node, const gcd_survivor *survivor)
{
    const gcd_type *type = gcd_node_type(graph, node);
    return (gcd_node_size(graph, node) + UNIT_SIZE - 1) / UNIT_SIZE ==
               (survivor->size + UNIT_SIZE - 1) / UNIT_SIZE &&
           (type->id == survivor->type_id || gcd_is_same_type(survivor->type, type->name));
}

/* The node at one of a survivor's places, if it is that object. */
static gcd_node node_at(const gcd_graph *graph, const ep_id_map *nodes, const gcd_survivor *survivor,
                        uint32_t place)
{
    const uint64_t *node = ep_id_map_find(nodes, survivor->places[place].address);
    return node && *node != GCD_NO_NODE && is_sampled_object(graph, (gcd_node)*node, survivor)
               ? (gcd_node)*node
               : GCD_NO_NODE;
}

/* From this epoch on, so many more survivors are at their objects. */
typedef struct change {
    uint32_t epoch;
    int step;
} change;

static int by_epoch(const void *left, const void *right)
{
    const change *a = left, *b = right;
    return a->epoch != b->epoch ? (a->epoch > b->epoch) - (a->epoch < b->epoch) : a->step - b->step;
}

/* The heap is of the epoch in which most survivors are where it has their like. */
static bool find_epoch(const gcd_survivors *survivors, const gcd_graph *graph, const ep_id_map *nodes,
                       uint32_t *epoch)
{
    change *changes = calloc(survivors->count * GCD_MAX_PLACES * 2, sizeof *changes);
    size_t count = 0;
    for (const gcd_survivor *item = survivors->items; changes && item < survivors->items + survivors->count;
         item++) {
        for (uint32_t place = 0; place < item->place_count; place++) {
            if (node_at(graph, nodes, item, place) == GCD_NO_NODE)
                continue;
            changes[count++] = (change){item->places[place].epoch, 1};
            if (place + 1 < item->place_count)
                changes[count++] = (change){item->places[place + 1].epoch, -1};
        }
    }
    if (count > 0)
        qsort(changes, count, sizeof *changes, by_epoch);
    long most = 0, matches = 0;
    for (size_t i = 0; i < count; i++) {
        if ((matches += changes[i].step) >= most) {
            most = matches;
            *epoch = changes[i].epoch;
        }
    }
    bool ok = changes != NULL;
    free(changes);
    return ok;
}

static bool match_survivors(gcd_site_evidence *evidence, const gcd_graph *graph, const uint32_t *node_groups)
{
    const gcd_survivors *survivors = &evidence->survivors;
    if (survivors->count == 0 || !graph->addresses || !node_groups)
        return true;
    ep_id_map nodes = {0};
    bool ok = (evidence->samples = calloc(survivors->count, sizeof *evidence->samples)) != NULL;
    for (size_t i = 0; i < survivors->count; i++)
        for (uint32_t place = 0; ok && place < survivors->items[i].place_count; place++)
            ok = ep_id_map_add(&nodes, survivors->items[i].places[place].address, GCD_NO_NODE) != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count; node++) {
        uint64_t *wanted = ep_id_map_find(&nodes, graph->addresses[node]);
        if (wanted)
            *wanted = node;
    }
    uint32_t epoch = 0;
    ok = ok && find_epoch(survivors, graph, &nodes, &epoch);
    for (const gcd_survivor *item = survivors->items; ok && item < survivors->items + survivors->count;
         item++) {
        uint32_t place = item->place_count - 1;
        while (place > 0 && item->places[place].epoch > epoch)
            place--;
        gcd_node node =
            item->places[place].epoch <= epoch ? node_at(graph, &nodes, item, place) : GCD_NO_NODE;
        if (node != GCD_NO_NODE)
            evidence->samples[evidence->sample_count++] = (gcd_live_sample){item, node_groups[node]};
    }
    ep_id_map_free(&nodes);
    return ok;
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
              match_survivors(evidence, graph, node_groups) && note_roots(evidence, graph) &&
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
    ep_id_map_free(&evidence->callers);
    free(evidence->samples);
    free(evidence->frames);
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
        uint32_t row = unit->code.members[unit->code.uses[i].member].row;
        const gcd_body *pointed = kind == GCD_USE_POINT_AT ? gcd_body_at(&unit->code, row) : NULL;
        if (pointed)
            unit->keys[pointed->member].is_pointed_at = true;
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

/* A module in a bundle has no path of its own, so the name and the token must do. */
static gcd_frame_keys keys_of_frame(const gcd_site_evidence *evidence, const gcd_sampled_frame *frame)
{
    const char *method = frame->method, *dot = strrchr(method, '.'), *name = dot ? dot + 1 : method;
    size_t type_size = dot ? (size_t)(dot - method) - (dot > method && dot[-1] == '.') : 0;
    size_t outer_size = strcspn(method, "+[`") < type_size ? strcspn(method, "+[`") : type_size;
    const char *simple = memrchr(method, '.', outer_size);
    simple = simple ? simple + 1 : method;
    gcd_frame_keys keys = {.method = {gcd_written_key(method), name_key(name)},
                           .outer_type = gcd_key_of(method, outer_size),
                           .outer_name = gcd_key_of(simple, (size_t)(method + outer_size - simple)),
                           .verb = verb_named(name),
                           .is_lambda = strstr(method, ">b__") != NULL,
                           .runs_stored_work = gcd_runs_stored_work(name)};
    keys.routine = gcd_routine_named(evidence, keys.method.written);
    while (keys.routine && gcd_member_of(keys.routine)->row != (frame->token & 0xFFFFFF))
        keys.routine = gcd_next_alike(evidence, keys.routine);
    return keys;
}

bool gcd_is_main(const gcd_routine *routine)
{
    return gcd_keys_of(routine)->written == gcd_written_key("Program.Main") ||
           strcmp(gcd_member_of(routine)->name, "Main") == 0;
}

bool gcd_is_lambda(const gcd_routine *routine)
{
    const gcd_member *member = gcd_member_of(routine);
    return strstr(member->name, ">b__") || strstr(member->type, ">b__");
}

/* What nothing in sight calls is called by a framework, or through a delegate or an interface. What Main
 * calls, or what is async, may be the program's loop, and must sound like setting up too. */
bool gcd_is_setup(const gcd_site_evidence *evidence, const gcd_routine *routine)
{
    uint64_t written = gcd_keys_of(routine)->written;
    if (gcd_is_lambda(routine))
        return false;
    if (gcd_is_constructor(routine) || gcd_is_main(routine))
        return true;
    const gcd_member *member = gcd_member_of(routine);
    const char *generated = strstr(member->type, "+<"), *name = generated ? generated + 2 : member->name;
    uint32_t callers = gcd_marks_of(&evidence->callers, written);
    return callers && !(callers & BY_REPEATED) &&
           ((callers == BY_SETUP && !generated) || gcd_span_in((gcd_span){name, strlen(name)}, setup_names));
}

/* Each pass finds the methods that set up one call further on. */
static void find_callers(gcd_site_evidence *evidence)
{
    for (unsigned depth = 0; depth < MAX_SETUP_DEPTH; depth++) {
        ep_id_map found = {0};
        for (const gcd_routine *r = evidence->routines; r < evidence->routines + evidence->routine_count;
             r++) {
            uint32_t caller = !gcd_is_setup(evidence, r) ? BY_REPEATED : gcd_is_main(r) ? BY_MAIN : BY_SETUP;
            for (const gcd_use *use = gcd_uses_of(r); use < gcd_uses_of(r) + r->body->use_count; use++) {
                uint64_t callee = r->unit->keys[use->member].written;
                if ((use->kind == GCD_USE_POINT_AT || gcd_is_call(use)) && callee != gcd_keys_of(r)->written)
                    evidence->failed |= !gcd_mark(&found, callee, gcd_is_call(use) ? caller : BY_REPEATED);
            }
        }
        ep_id_map_free(&evidence->callers);
        evidence->callers = found;
    }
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
    find_callers(evidence);
    evidence->failed |=
        !(evidence->frames = calloc(evidence->survivors.frame_count + 1, sizeof *evidence->frames));
    for (size_t i = 0; !evidence->failed && i < evidence->survivors.frame_count; i++)
        evidence->frames[i] = keys_of_frame(evidence, &evidence->survivors.frames[i]);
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

bool gcd_gives_object(const gcd_member *member)
{
    return *member->result && !ep_starts_with(member->result, "System.Threading.Tasks.");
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
