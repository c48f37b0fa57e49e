/* Dumps that a process writes itself, and the built-in heap's limit. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/collect/targets.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

#define LIMIT ((size_t)8 << 20)

typedef struct entry {
    struct entry *next;
    char *key;
} entry;

typedef struct program {
    gcheap_thread *thread;
    const gcheap_type *entry_type, *string_type;
    entry **first;
    int64_t entries;
} program;

static void detach(void *thread)
{
    gcheap_detach(thread);
}

static program start_program(const char *dump_path, uint64_t flags)
{
    gcheap *heap = test_heap(&(gcheap_options){.struct_size = sizeof(gcheap_options),
                                               .size_limit = LIMIT,
                                               .limit_dump_path = dump_path,
                                               .flags = flags});
    start_runtime(NULL);
    assert_int_equal(gcrt_dumps_enable(gcheap_walker(heap)), GCRT_OK);
    const gcheap_field fields[] = {{"Next", offsetof(entry, next)}, {"Key", offsetof(entry, key)}};
    gcheap_type_options entries = {.struct_size = sizeof entries,
                                   .name = "App.Entry",
                                   .size = sizeof(entry),
                                   .fields = fields,
                                   .field_count = 2};
    gcheap_type_options strings = {.struct_size = sizeof strings, .name = "App.Text", .kind = GCHEAP_STRING};
    program self = {.entry_type = gcheap_define_type(heap, &entries),
                    .string_type = gcheap_define_type(heap, &strings)};
    self.thread = at_test_end(detach, gcheap_attach(heap));
    self.first = (entry **)gcheap_define_static(self.thread, self.entry_type, "First");
    return self;
}

static void fill_to_limit(program *self)
{
    for (entry *added; (added = gcheap_new(self->thread, self->entry_type));) {
        added->next = *self->first;
        *self->first = added;
        self->entries++;
        if (!(added->key = gcheap_new_string(self->thread, self->string_type, "a secret key")))
            return;
    }
}

static int64_t entries_in(const char *dump)
{
    json_t *report = gcdump_json("report", dump);
    assert_true(json_is_true(member(report, "complete")));
    return integer_member(find_row(member(report, "types"), "name", "App.Entry"), "count");
}

static bool holds_secret(const char *path)
{
    static const char secret[] = "s\0e\0c\0r\0e\0t";
    size_t size;
    const char *bytes = read_whole_file(path, &size);
    return memmem(bytes, size, secret, sizeof secret) != NULL;
}

TEST(the_heap_refuses_allocations_at_its_limit_dumps_once_and_recovers)
{
    const char *path = scratch("limit.nettrace");
    program self = start_program(path, 0);
    for (size_t garbage = 0; garbage < 4 * LIMIT; garbage += sizeof(entry))
        require(gcheap_new(self.thread, self.entry_type));
    assert_false(file_exists(path));

    fill_to_limit(&self);
    assert_int_equal(entries_in(path), self.entries);
    assert_between((uint64_t)integer_member(gcdump_json("info", path), "bytes"), LIMIT - 100, LIMIT + 65536);
    assert_false(holds_secret(path));
    struct stat status;
    require(stat(path, &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    unlink(path);
    assert_null(gcheap_new(self.thread, self.entry_type));
    assert_false(file_exists(path));
    *self.first = NULL;
    assert_non_null(gcheap_new(self.thread, self.entry_type));
}

TEST(every_command_reads_the_file_and_values_are_there_when_asked_for)
{
    const char *path = scratch("limit.nettrace");
    program self = start_program(path, GCHEAP_DUMP_VALUES | GCHEAP_FORKED_DUMPS);
    fill_to_limit(&self);
    assert_true(holds_secret(path));
    assert_contains(expect_success(run_gcdump("leaks", path)).out, "App.Entry");
    assert_contains(expect_success(run_gcdump("paths", path, "--type", "App.Text")).out, "App.Entry.First");
    assert_contains(expect_success(run_gcdump("events", path, "--summary")).out, "DumpStatus");
    expect_success(run_gcdump("tree", path));
    expect_success(run_gcdump("diff", path, path));
    expect_success(run_gcdump("html", path, "-o", scratch("limit.html")));
    expect_success(run_gcdump("export", path, "--to", "folded", "-o", scratch("limit.txt")));
    expect_success(run_gcdump("convert", path, "-o", scratch("limit.gcdump")));
    assert_int_equal(entries_in(scratch("limit.gcdump")), self.entries);
}

TEST(dotnet_gcdump_converts_the_file)
{
    const char *stock = tool_path("dotnet-gcdump"), *path = scratch("limit.nettrace");
    program self = start_program(path, GCHEAP_DUMP_VALUES);
    fill_to_limit(&self);
    expect_success(run_program(stock, "convert", path, "-o", scratch("stock.gcdump")));
    json_t *row =
        find_row(member(gcdump_json("report", scratch("stock.gcdump")), "types"), "name", "App.Entry");
    require(row);
    assert_int_equal(integer_member(row, "count"), self.entries);
    assert_contains(text_member(row, "module"), "trace_file_test");
}

static atomic_size_t allocations_so_far;

static void walk_many_types(void *context, gcrt_sink *sink)
{
    (void)context;
    for (uintptr_t i = 1; i <= 10000; i++) {
        gcrt_sink_root(sink, AT(16 * i), GCRT_ROOT_STACK, GCRT_ROOT_UNCERTAIN, 0);
        gcrt_sink_object(sink, AT(16 * i), i, 16);
        gcrt_sink_edge(sink, AT(16), 1);
    }
}

static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context, (void)type;
    info->name = "Some.Type";
    info->module_path = "some";
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context, (void)type, (void)field;
    return "field";
}

static void count_allocations(void *context, const char *path, const char *failure)
{
    (void)context, (void)path, (void)failure;
    allocations_so_far = faults_calls_on_this_thread(FAULT_MEMORY);
}

static void start_many_types(size_t reserved_bytes)
{
    start_walker((gcrt_heap_walker){.walk_heap = walk_many_types,
                                    .describe_type = describe_type,
                                    .name_field = name_field,
                                    .file_done = count_allocations,
                                    .reserved_bytes = reserved_bytes});
}

TEST(with_the_usual_reserve_nothing_is_allocated)
{
    start_many_types(GCRT_USUAL_RESERVE);
    for (int round = 0; round < 3; round++)
        assert_int_equal(gcrt_dump_to_file(scratch("inside.nettrace"), 0), GCRT_OK);
    assert_int_equal(allocations_so_far, 0);
    assert_int_equal(integer_member(gcdump_json("info", scratch("inside.nettrace")), "objects"), 10000);
}

TEST(past_the_reserve_any_call_may_fail_and_the_earlier_file_stays)
{
    const char *folder = scratch("dumps"), *path = scratch("dumps/inside.nettrace");
    require(mkdir(folder, 0700) == 0);
    start_many_types(1 << 20);
    size_t descriptors = count_entries("/proc/self/fd"), blocks = faults_live_blocks(), failures = 0;
    const fault_kind kinds[] = {FAULT_MEMORY, FAULT_RESOURCE, FAULT_SPOOL_WRITE, FAULT_SPOOL_READ};
    for (size_t i = 0; i < EP_COUNT_OF(kinds); i++) {
        for (size_t nth = 1, struck = true; struck; nth++) {
            write_whole_file(path, "earlier", 7);
            faults_fail_nth(kinds[i], nth);
            gcrt_status status = gcrt_dump_to_file(path, 0);
            struck = faults_clear();
            if (status == GCRT_OK) {
                assert_true(json_is_true(member(gcdump_json("info", path), "complete")));
            } else {
                assert_true(struck);
                assert_contains(gcrt_error_message(), "no dump was written to ");
                assert_string_equal(read_whole_file(path, NULL), "earlier");
                failures++;
            }
            assert_int_equal(count_entries(folder), 1);
            assert_int_equal(faults_live_blocks(), blocks);
        }
    }
    assert_between(failures, 20, 200);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

TEST(enabling_dumps_fails_cleanly_without_memory)
{
    start_runtime(NULL);
    gcrt_heap_walker walker = {
        .struct_size = sizeof walker, .walk_heap = walk_many_types, .reserved_bytes = 4096};
    size_t blocks = faults_live_blocks();
    for (size_t nth = 1; nth <= 3; nth++) {
        faults_exempt_this_thread(false);
        faults_fail_nth(FAULT_MEMORY, nth);
        gcrt_status status = gcrt_dumps_enable(&walker);
        faults_exempt_this_thread(true);
        assert_int_equal(status, GCRT_E_MEMORY);
        assert_int_equal(faults_live_blocks(), blocks);
    }
    assert_int_equal(gcrt_dumps_enable(&walker), GCRT_OK);
}

TEST(a_request_that_makes_no_sense_is_refused)
{
    assert_int_equal(gcrt_dump_to_file(scratch("early.nettrace"), 0), GCRT_E_STATE);
    start_many_types(0);
    assert_int_equal(gcrt_dump_to_file("", 0), GCRT_E_ARGUMENT);
    assert_int_equal(gcrt_dump_to_file(scratch("a.nettrace"), 0x100), GCRT_E_ARGUMENT);
    assert_int_equal(gcrt_dump_to_file(scratch("absent/a.nettrace"), 0), GCRT_E_SYSTEM);
    assert_contains(gcrt_error_message(), "No such file or directory");
    assert_int_equal(gcrt_dump_to_file(scratch_folder(), 0), GCRT_E_SYSTEM);
    assert_contains(gcrt_error_message(), "something other than a file");
    gcrt_dumps_disable();
    assert_int_equal(gcrt_dump_to_file(scratch("late.nettrace"), 0), GCRT_E_STATE);
}

TEST(a_second_request_is_refused_while_one_is_under_way_and_stopping_finishes_the_first)
{
    test_host *host = host_start(100);
    host->gate = BEFORE_THE_WALK;
    assert_int_equal(gcrt_dump_to_file(scratch("first.nettrace"), GCRT_DUMP_NO_WAIT), GCRT_OK);
    host_await_gate(host);
    assert_int_equal(gcrt_dump_to_file(scratch("second.nettrace"), 0), GCRT_E_STATE);
    assert_false(file_exists(scratch("first.nettrace")));
    host->gate = NO_STAGE;
    gcrt_stop();
    assert_int_equal(integer_member(gcdump_json("info", scratch("first.nettrace")), "objects"), 100);
}

TEST(a_dump_from_a_signal_handler_needs_no_socket_and_the_exit_waits_for_it)
{
    child *host =
        start_ready(WORDS("DOTNET_EnableDiagnostics=0", built("tests/producer/moody-host"), "300000"));
    child_say(host, "dump-on-signal");
    assert_contains(expect_status(child_finish(host), 7).out, "file written");
    assert_int_equal(integer_member(gcdump_json("info", scratch("inside.nettrace")), "objects"), 300000);
}

TEST_MAIN(CASE(the_heap_refuses_allocations_at_its_limit_dumps_once_and_recovers),
          CASE(every_command_reads_the_file_and_values_are_there_when_asked_for),
          CASE(dotnet_gcdump_converts_the_file), CASE(with_the_usual_reserve_nothing_is_allocated),
          CASE(past_the_reserve_any_call_may_fail_and_the_earlier_file_stays),
          CASE(enabling_dumps_fails_cleanly_without_memory), CASE(a_request_that_makes_no_sense_is_refused),
          CASE(a_second_request_is_refused_while_one_is_under_way_and_stopping_finishes_the_first),
          CASE(a_dump_from_a_signal_handler_needs_no_socket_and_the_exit_waits_for_it))
