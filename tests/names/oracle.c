#include "tests/names/oracle.h"

#include <xxhash.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/coreclr/types.h"

typedef struct fact {
    char kind;
    uint64_t object, target;
    const char *name;
} fact;

struct oracle {
    fact *facts; /* By kind, object and target. */
    size_t count;
};

static int in_order(const void *left, const void *right)
{
    const fact *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind - b->kind;
    if (a->object != b->object)
        return a->object < b->object ? -1 : 1;
    return (a->target > b->target) - (a->target < b->target);
}

/* Several statics may hold one object, so a static is looked up by its name, and its value is compared. */
static fact static_fact(const char *name, uint64_t object)
{
    return (fact){'S', XXH3_64bits(name, strlen(name)), 0, text_of("%s = %jx", name, (uintmax_t)object)};
}

oracle *ask_oracle(const child *process)
{
    char *text = expect_success(run_program("dotnet", dotnet_program("NamesOracle"), process->pid_text)).out;
    oracle *oracle = test_memory(sizeof *oracle);
    size_t line_count = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        line_count++;
    oracle->facts = test_memory((line_count + 1) * sizeof *oracle->facts);
    for (char *line; oracle->count < line_count && (line = strsep(&text, "\n"));) {
        fact *found = &oracle->facts[oracle->count++];
        found->kind = line[0];
        found->object = strtoull(line + 1, &line, 16);
        found->target = strtoull(line, &line, 16);
        found->name = line + 1;
        if (found->kind == 'S')
            *found = static_fact(found->name, found->object);
    }
    qsort(oracle->facts, oracle->count, sizeof *oracle->facts, in_order);
    return oracle;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static size_t sorted_words(char *text, char **words, size_t capacity)
{
    size_t count = 0;
    for (char *word; count < capacity && (word = strsep(&text, "<>,+ "));) {
        *strchrnul(word, '`') = '\0';
        for (char *bracket; count < capacity - 1 && (bracket = strchr(word, '[')); *bracket = '\0')
            words[count++] = (char *)"[]";
        if (*word)
            words[count++] = word;
    }
    qsort((void *)words, count, sizeof *words, by_text);
    return count;
}

/* ClrMD puts a nested type's arguments on its outer class, so names are compared as sets of words. */
static bool is_same_type(const char *ours, const char *theirs)
{
    if (strcmp(ours, theirs) == 0)
        return true;
    char *texts[] = {strdup(ours), strdup(theirs)}, *words[2][512];
    require(texts[0] && texts[1]);
    size_t count = sorted_words(texts[0], words[0], EP_COUNT_OF(words[0]));
    bool same = count == sorted_words(texts[1], words[1], EP_COUNT_OF(words[1]));
    for (size_t i = 0; same && i < count; i++)
        same = strcmp(words[0][i], words[1][i]) == 0;
    free(texts[0]);
    free(texts[1]);
    return same;
}

/* For shared generic code ClrMD names the definition, so the arguments are left out. */
static bool is_same_method(const char *ours, const char *theirs)
{
    const char *our_end = strrchr(ours, '.'), *their_end = strrchr(theirs, '.');
    size_t start = strcspn(theirs, "<+`");
    if (!our_end || strncmp(theirs, "(dynamicClass)", strlen("(dynamicClass)")) == 0)
        return their_end && strcmp(our_end ? our_end + 1 : ours, their_end + 1) == 0;
    return their_end && strcmp(our_end, their_end) == 0 && strncmp(ours, theirs, start) == 0;
}

static bool is_same_field(const char *ours, const char *theirs)
{
    size_t known = strcspn(theirs, "*");
    return theirs[known] ? strncmp(ours, theirs, known) == 0 : strcmp(ours, theirs) == 0;
}

static void count(const oracle *oracle, fact ours, bool (*is_same)(const char *, const char *), tally *tally)
{
    const fact *first = bsearch(&ours, oracle->facts, oracle->count, sizeof ours, in_order);
    if (!first)
        return;
    tally->known++;
    while (first > oracle->facts && in_order(first - 1, &ours) == 0)
        first--;
    for (const fact *its = first;
         ours.name && its < oracle->facts + oracle->count && in_order(its, &ours) == 0; its++) {
        if (is_same(ours.name, its->name)) {
            tally->agreed++;
            return;
        }
    }
    if (ours.name && tally->wrong++ < 10)
        print_message("%c %jx: we say %s, and ClrMD %s\n", ours.kind, (uintmax_t)ours.object, ours.name,
                      first->name);
}

/* Young objects may have moved between the dump and the oracle's reading. */
static bool is_in_place(const oracle *oracle, const gcd_graph *graph, gcd_node node)
{
    fact key = {'T', graph->addresses[node], gcd_node_type(graph, node)->id, NULL};
    return bsearch(&key, oracle->facts, oracle->count, sizeof key, in_order) != NULL;
}

static void compare_object(const oracle *oracle, const gcd_graph *graph, gcd_node node, comparison *result)
{
    const gcd_text_column *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    uint64_t address = graph->addresses[node];
    if (!is_in_place(oracle, graph, node))
        return;
    count(oracle, (fact){'T', address, gcd_node_type(graph, node)->id, gcd_node_type(graph, node)->name},
          is_same_type, &result->types);
    count(oracle, (fact){'D', address, 0, gcd_text_at(methods, node)}, is_same_method, &result->delegates);
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        uint32_t field = gcd_edge_field(graph, edge);
        fact ours = {'R', address, graph->addresses[graph->edge_targets[edge]],
                     field ? graph->field_names[field] : NULL};
        if (field != GCD_FIELD_WEAK_TABLE)
            count(oracle, ours, is_same_field, &result->fields);
    }
}

static void compare_root(const oracle *oracle, const gcd_graph *graph, gcd_node node, comparison *result)
{
    const gcd_type *type = gcd_node_type(graph, node);
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        uint64_t object = graph->addresses[graph->edge_targets[edge]];
        if (!is_in_place(oracle, graph, graph->edge_targets[edge]))
            continue;
        if (type->root == GCD_ROOT_LOCAL && type->owner)
            count(oracle, (fact){'F', object, 0, type->owner}, is_same_method, &result->frames);
        if (type->root == GCD_ROOT_STATIC && type->owner)
            count(oracle, static_fact(text_of("%s.%s", type->owner, type->field), object), is_same_field,
                  &result->statics);
    }
}

comparison compare_with_oracle(const oracle *oracle, const gcd_heap *heap)
{
    comparison result = {0};
    for (gcd_node node = 0; node < heap->graph.node_count; node++)
        (gcd_node_is_object(&heap->graph, node) ? compare_object : compare_root)(oracle, &heap->graph, node,
                                                                                 &result);
    print_message(
        "agreed with ClrMD: %zu of %zu types, %zu of %zu fields, %zu of %zu statics, %zu of %zu delegates, "
        "%zu of %zu frames\n",
        result.types.agreed, result.types.known, result.fields.agreed, result.fields.known,
        result.statics.agreed, result.statics.known, result.delegates.agreed, result.delegates.known,
        result.frames.agreed, result.frames.known);
    return result;
}

unsigned named_share(const gcd_heap *heap, pid_t pid)
{
    const gcd_graph *graph = &heap->graph;
    ep_error error;
    gcd_clr *clr = gcd_clr_open_process(pid, &error);
    require_ok(clr, error);
    uint64_t total = 0, named = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        const gcd_clr_type *type = gcd_clr_type_at(clr, gcd_node_type(graph, node)->id);
        const gcd_clr_type *element = type && type->rank ? gcd_clr_type_at(clr, type->element) : NULL;
        if (!gcd_node_is_object(graph, node) || (element && !element->is_value_type))
            continue;
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            total += gcd_edge_field(graph, edge) != GCD_FIELD_WEAK_TABLE;
            named += gcd_edge_field(graph, edge) >= GCD_FIRST_NAMED_FIELD;
        }
    }
    gcd_clr_close(clr);
    require(total > 0);
    print_message("%ju of %ju references are named\n", (uintmax_t)named, (uintmax_t)total);
    return (unsigned)(named * 1000 / total);
}
