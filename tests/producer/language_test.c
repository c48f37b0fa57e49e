/* One leaking program, reported twice: with .NET's names, and with names of another language and their roles.
 */
#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/sources/load.h"
#include "tests/producer/test_host.h"

typedef enum type_token {
    STRING = 1,
    BYTES,
    SESSION,
    SESSION_TABLE,
    SESSION_SLOTS,
    SERVER,
    REQUEST,
    REQUEST_LIST,
    REQUEST_ITEMS,
    JOB,
    JOB_LIST,
    JOB_NODE,
    STRING_LIST,
    STRING_ITEMS,
    PROGRAM,
    TYPE_END,
} type_token;

/* Some of the other names would mislead an analysis that read them as .NET's. */
static const struct {
    const char *dotnet, *other;
    gcrt_type_role role;
    uint32_t flags;
} types[TYPE_END] = {
    [STRING] = {"System.String", "str", GCRT_ROLE_DATA, GCRT_TYPE_STRING},
    [BYTES] = {"System.Byte[]", "bytevector", GCRT_ROLE_DATA, GCRT_TYPE_ARRAY},
    [SESSION] = {"App.Session", "<session>", GCRT_ROLE_PROGRAM, 0},
    [SESSION_TABLE] = {"System.Collections.Generic.Dictionary<System.String,App.Session>", "hash-table",
                       GCRT_ROLE_COLLECTION, 0},
    [SESSION_SLOTS] = {"Entry<System.String,App.Session>[]", "hash-buckets", GCRT_ROLE_COLLECTION,
                       GCRT_TYPE_ARRAY},
    [SERVER] = {"App.Server", "<server>", GCRT_ROLE_UNSTATED, 0},
    [REQUEST] = {"App.Request", "<>request", GCRT_ROLE_UNSTATED, 0},
    [REQUEST_LIST] = {"System.Collections.Generic.List<App.Request>", "buffer", GCRT_ROLE_COLLECTION, 0},
    [REQUEST_ITEMS] = {"App.Request[]", "buffer-store", GCRT_ROLE_COLLECTION, GCRT_TYPE_ARRAY},
    [JOB] = {"App.Job", "job[]", GCRT_ROLE_PROGRAM, 0},
    [JOB_LIST] = {"System.Collections.Generic.LinkedList<App.Job>", "queue", GCRT_ROLE_COLLECTION, 0},
    [JOB_NODE] = {"System.Collections.Generic.LinkedListNode<App.Job>", "pair", GCRT_ROLE_COLLECTION, 0},
    [STRING_LIST] = {"System.Collections.Generic.List<System.String>", "sequence", GCRT_ROLE_COLLECTION, 0},
    [STRING_ITEMS] = {"System.String[]", "vector", GCRT_ROLE_COLLECTION, GCRT_TYPE_ARRAY},
    [PROGRAM] = {"App.Program", "module", GCRT_ROLE_BUILT_IN, 0},
};

static const char *const globals[] = {NULL, "sessions", "server", "jobs", "log", "constants"};
static bool is_dotnet;
static size_t age; /* Counts the dumps. Each structure but the last global grows with it. */

/* An object's address comes from its global, its type and its ordinal, so it is the same in each dump. */
static const void *address_of(size_t global, type_token type, size_t ordinal)
{
    return AT(global << 40 | (size_t)type << 32 | ordinal << 12);
}

static void report(gcrt_sink *sink, size_t global, type_token type, size_t ordinal, uint64_t size)
{
    gcrt_sink_object(sink, address_of(global, type, ordinal), type, size);
}

static void refer(gcrt_sink *sink, size_t global, type_token type, size_t ordinal, uint32_t field)
{
    gcrt_sink_edge(sink, address_of(global, type, ordinal), field);
}

static void report_element(gcrt_sink *sink, size_t global, type_token type, size_t ordinal)
{
    report(sink, global, type, ordinal, type == STRING ? 200 : 48);
    if (type == STRING)
        return;
    refer(sink, global, BYTES, ordinal, 1);
    report(sink, global, BYTES, ordinal, 1000 / global);
}

static void report_collection(gcrt_sink *sink, size_t global, type_token head, type_token element,
                              size_t count)
{
    report(sink, global, head, 0, 64);
    refer(sink, global, head + 1, 0, 1);
    report(sink, global, head + 1, 0, 24 + 8 * count);
    for (size_t i = 0; i < count; i++)
        refer(sink, global, element, i, 0);
    for (size_t i = 0; i < count; i++)
        report_element(sink, global, element, i);
}

static void report_queue(gcrt_sink *sink, size_t global, size_t count)
{
    report(sink, global, JOB_LIST, 0, 40);
    for (size_t i = 0; i < count; i++) {
        refer(sink, global, JOB_NODE, i, 2);
        report(sink, global, JOB_NODE, i, 48);
        refer(sink, global, JOB, i, 1);
    }
    for (size_t i = 0; i < count; i++)
        report_element(sink, global, JOB, i);
}

static void walk_heap(void *context, gcrt_sink *sink)
{
    (void)context;
    const type_token held[] = {0, SESSION_TABLE, SERVER, JOB_LIST, STRING_LIST, STRING_LIST};
    for (size_t global = 1; global < EP_COUNT_OF(globals); global++)
        gcrt_sink_root(sink, address_of(global, held[global], 0), GCRT_ROOT_STATIC, 0, global);
    /* A stale word on a stack is nearer to the requests than the root that really holds them. */
    if (!is_dotnet)
        gcrt_sink_root(sink, (const char *)address_of(2, REQUEST_ITEMS, 0) + 8, GCRT_ROOT_STACK,
                       GCRT_ROOT_UNCERTAIN | GCRT_ROOT_INTERIOR, 0);
    report_collection(sink, 1, SESSION_TABLE, SESSION, 2000 * age);
    report(sink, 2, SERVER, 0, 32);
    refer(sink, 2, REQUEST_LIST, 0, 1);
    report_collection(sink, 2, REQUEST_LIST, REQUEST, 2000 * age);
    report_queue(sink, 3, 2000 * age);
    report_collection(sink, 4, STRING_LIST, STRING, 2000 * age);
    report_collection(sink, 5, STRING_LIST, STRING, 5000);
}

static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context;
    info->name = is_dotnet ? types[type].dotnet : types[type].other;
    info->role = is_dotnet ? GCRT_ROLE_UNSTATED : types[type].role;
    info->flags = types[type].flags;
    bool is_built_in = types[type].role > GCRT_ROLE_PROGRAM && type != PROGRAM;
    info->module_path = !is_dotnet ? "app.scm" : is_built_in ? "System.Private.CoreLib.dll" : "App.dll";
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context, (void)type;
    return field == 1 ? "contents" : "next";
}

static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context;
    info->owner_type = is_dotnet ? PROGRAM : 0;
    info->name = globals[token];
}

typedef struct findings {
    json_t *suspects;
    const char *text;
} findings;

static findings find_leaks(bool dotnet)
{
    is_dotnet = dotnet;
    start_walker((gcrt_heap_walker){.walk_heap = walk_heap,
                                    .describe_type = describe_type,
                                    .name_field = name_field,
                                    .describe_root = describe_root});
    const char *dumps[3];
    for (age = 1; age <= EP_COUNT_OF(dumps); age++) {
        dumps[age - 1] = scratch(text_of("%d-%zu.nettrace", dotnet, age));
        assert_int_equal(gcrt_dump_to_file(dumps[age - 1], 0), GCRT_OK);
    }
    gcrt_stop();
    return (findings){member(gcdump_json("leaks", dumps[0], dumps[1], dumps[2]), "suspects"),
                      expect_success(run_gcdump("leaks", dumps[0], dumps[1], dumps[2])).out};
}

TEST(both_get_the_same_suspects_and_other_names_get_no_advice_for_dotnet)
{
    const type_token leaking[] = {SESSION, REQUEST, JOB, STRING};
    findings dotnet = find_leaks(true), other = find_leaks(false);
    if (json_array_size(dotnet.suspects) != EP_COUNT_OF(leaking) ||
        json_array_size(other.suspects) != EP_COUNT_OF(leaking))
        test_fail("not four suspects each:\n%s\n%s", dotnet.text, other.text);
    for (size_t i = 0; i < EP_COUNT_OF(leaking); i++) {
        json_t *expected = json_array_get(dotnet.suspects, i), *found = json_array_get(other.suspects, i);
        assert_string_equal(text_member(expected, "type"), types[leaking[i]].dotnet);
        assert_string_equal(text_member(found, "type"), types[leaking[i]].other);
        assert_string_equal(text_member(found, "pattern"), text_member(expected, "pattern"));
        json_t *steps = member(found, "steps");
        assert_int_equal(json_array_size(steps), json_array_size(member(expected, "steps")));
        assert_string_equal(text_member(json_array_get(steps, 0), "type"),
                            text_of("[static var %s]", globals[i + 1]));
    }
    const char *const dotnet_words[] = {".NET", "System.", "MemoryCache", "Dispose", "WeakReference"};
    for (size_t i = 0; i < EP_COUNT_OF(dotnet_words); i++)
        assert_lacks(other.text, dotnet_words[i]);
}

TEST(names_from_dotnets_library_do_not_make_a_host_dotnet)
{
    find_leaks(true);
    gcd_heap heap;
    ep_error error;
    require_ok(gcd_heap_load(&heap, scratch("1-1.nettrace"), NULL, &error), error);
    assert_false(gcd_runtime_is_dotnet(gcd_runtime_of(&heap.graph)));
    gcd_heap_free(&heap);
}

TEST_MAIN(CASE(both_get_the_same_suspects_and_other_names_get_no_advice_for_dotnet),
          CASE(names_from_dotnets_library_do_not_make_a_host_dotnet))
