/* A process's memory is untrusted, and ours can run out. */
#include "gcdump/sources/coreclr/internal.h"
#include "tests/collect/runtimes.h"
#include "tests/names/snapshot.h"
#include "tests/producer/faults.h"

static snapshot *record(const char *version)
{
    snapshot *taken = at_test_end(snapshot_free, test_memory(sizeof *taken));
    ep_error error;
    require_ok(snapshot_take(taken, start_dotnet(version, dotnet_program("Named"))->pid, &error), error);
    return taken;
}

static void close_runtime(void *clr)
{
    gcd_clr_close(clr);
}

static gcd_clr *open_runtime(snapshot *taken)
{
    ep_error error;
    gcd_memory_source source = snapshot_source(taken);
    gcd_clr *clr = gcd_clr_open(&source, &error);
    require_ok(clr, error);
    return at_test_end(close_runtime, clr);
}

/* The names that are found while one word has another value. */
static size_t names_with(snapshot *taken, uint64_t address, uint64_t value, ep_error *error)
{
    uint64_t *word = ep_id_map_add(&taken->words, address, 0);
    require(word);
    uint64_t kept = *word;
    size_t count;
    gcd_memory_source source = snapshot_source(taken);
    *word = value;
    (void)exercise_runtime(&source, &count, error);
    *word = kept;
    return count;
}

static const gcd_type_entry *loaded_type(gcd_clr *clr, const char *name)
{
    gcd_clr_list_types(clr);
    for (size_t i = 0; i < clr->loaded_count; i++) {
        const char *its_name = gcd_clr_type_name(clr, &clr->loaded[i]->type);
        if (its_name && strcmp(its_name, name) == 0)
            return clr->loaded[i];
    }
    test_fail("%s is not loaded", name);
}

TEST(a_cycle_in_any_list_ends_and_costs_few_names)
{
    snapshot *taken = record("11");
    taken->is_recording = true;
    gcd_clr *clr = open_runtime(taken);
    gcd_address_space *space = clr->space;
    const gcd_clr_profile *profile = &clr->profile;
    const gcd_type_entry *list = loaded_type(clr, "System.Collections.Generic.List<Planted.Item>");
    uint64_t harbour = loaded_type(clr, "Planted.Harbour")->type.method_table;
    uint64_t array = loaded_type(clr, "Planted.Item[]")->type.method_table;
    uint64_t thread =
        gcd_space_u64(space, gcd_space_u64(space, clr->thread_store) + profile->first_thread_link);
    uint64_t block = gcd_space_u64(space, clr->domain) + profile->assembly_list + 8;
    uint64_t module = list->type.loader_module->address, map = module + profile->module_type_defs;
    uint64_t buckets =
                 gcd_space_u64(space, gcd_space_u64(space, module + profile->module_instantiations) + 16),
             entry = 0;
    for (uint64_t i = 0; i < gcd_space_u64(space, buckets) && (entry == 0 || entry & 1); i++)
        entry = gcd_space_u64(space, buckets + 24 + i * 8);
    const gcd_metadata *emitted = gcd_clr_metadata(clr, loaded_type(clr, "Lasting.Holder")->type.module);
    require(emitted && entry);
    uint64_t segment = emitted->strings.next_segment;
    const uint64_t cycles[][2] = {
        {thread + profile->thread_link, thread},
        {map, map},
        {buckets + 8, buckets},
        {entry + 8, entry},
        {segment + 8, segment},
        {harbour + 16, harbour},
        {harbour + 40, harbour + 1},
        {array + 48, array},
        {list->arguments, list->type.method_table},
        {block, block},
    };
    size_t whole = names_with(taken, 8, 0, NULL);
    assert_between(whole, 500, SIZE_MAX);
    for (size_t i = 0; i < EP_COUNT_OF(cycles); i++)
        assert_between(names_with(taken, cycles[i][0], cycles[i][1], NULL), whole / 2, whole);
}

TEST(a_count_of_rows_that_no_module_could_have_is_no_lack_of_memory)
{
    snapshot *taken = record("11");
    gcd_clr *clr = open_runtime(taken);
    const gcd_clr_profile *profile = &clr->profile;
    uint64_t store = loaded_type(clr, "Lasting.Holder")->type.module->address;
    const uint32_t path[] = {profile->module_file, profile->file_importer, profile->importer_store};
    for (size_t i = 0; i < EP_COUNT_OF(path); i++)
        store = gcd_space_u64(clr->space, store + path[i]);
    uint64_t type_count = store + profile->store_schema + 24 + GCD_TYPE_DEF * sizeof(uint32_t);
    require(type_count % 8 == 0 && gcd_space_u32(clr->space, type_count) == 2);
    ep_error error = {0};
    size_t whole = names_with(taken, 8, 0, NULL);
    assert_between(names_with(taken, type_count, INT32_MAX, &error), whole / 2, whole);
    assert_int_equal(error.status, EP_OK);
}

TEST(an_unknown_version_is_refused)
{
    snapshot *taken = record("10");
    uint64_t major = open_runtime(taken)->core_module->metadata->tables[GCD_ASSEMBLY].address + 4;
    const uint64_t *word = ep_id_map_find(&taken->words, major / 8 * 8);
    require(word);
    ep_error error = {0};
    assert_int_equal(names_with(taken, major / 8 * 8, *word + ((uint64_t)2 << major % 8 * 8), &error), 0);
    assert_int_equal(error.status, EP_E_UNSUPPORTED);
    assert_contains(error.message, "is unknown");
}

TEST(random_damage_loses_names_and_nothing_else)
{
    snapshot *taken = record("8");
    uint64_t random = test_seed(14);
    size_t opened = 0;
    for (int round = 0; round < 30; round++) {
        ep_id_slot *words[100];
        uint64_t kept[EP_COUNT_OF(words)];
        for (size_t i = 0; i < EP_COUNT_OF(words); i++) {
            words[i] = snapshot_pick(taken, random_next(&random));
            kept[i] = words[i]->value;
            words[i]->value = i % 2 ? snapshot_pick(taken, random_next(&random))->value
                                    : kept[i] ^ (uint64_t)1 << random_below(&random, 64);
        }
        opened += names_with(taken, 8, 0, NULL) > 0;
        for (size_t i = EP_COUNT_OF(words); i-- > 0;)
            words[i]->value = kept[i];
    }
    assert_between(opened, 10, 30);
}

/* There are thousands of allocations, most of them alike, so the later ones are tried at growing steps. */
TEST(allocations_can_fail_without_a_leak)
{
    child *process = start_dotnet("10", dotnet_program("Named"));
    size_t failures = 0;
    for (size_t nth = 1, struck = true; struck; nth += 1 + nth / 50) {
        ep_error error = {0};
        gcd_memory_source source;
        size_t count;
        faults_fail_nth(FAULT_MEMORY, nth);
        faults_exempt_this_thread(false);
        bool ok = gcd_memory_source_of_process(process->pid, &source, &error) &&
                  exercise_runtime(&source, &count, &error);
        faults_exempt_this_thread(true);
        struck = faults_clear();
        assert_int_equal(faults_live_blocks(), 0);
        if (!ok)
            assert_contains(error.message, "out of memory");
        failures += !ok;
    }
    assert_between(failures, 50, SIZE_MAX);
}

TEST_MAIN(CASE(a_cycle_in_any_list_ends_and_costs_few_names),
          CASE(a_count_of_rows_that_no_module_could_have_is_no_lack_of_memory),
          CASE(an_unknown_version_is_refused), CASE(random_damage_loses_names_and_nothing_else),
          CASE(allocations_can_fail_without_a_leak))
