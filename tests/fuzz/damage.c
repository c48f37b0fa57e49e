#include "tests/fuzz/damage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "gcdump/sources/coreclr/internal.h"
#include "tests/fuzz/fuzzer.h"

enum {
    LEAST_BULK = 256, /* Zeros in a longer read are not worth a change. */
    WHOLE_EVERY = 64,
};

/* The question that is being asked. */
static struct asking {
    subject *subject;
    question *learning;
    ep_id_map learnt;
    struct {
        uint64_t address, value;
    } words[MOST_CHANGES];
    size_t word_count;
    bool is_reopened;
} now;

static uint64_t word_at(subject *it, uint64_t address)
{
    uint64_t word = 0;
    (void)gcd_core_copy(&it->core, address, &word, sizeof word);
    return word;
}

static void learn_words(uint64_t start, size_t size)
{
    question *learning = now.learning;
    for (uint64_t address = start / 8 * 8; address < start + size; address += 8) {
        if (ep_id_map_find(&now.learnt, address) || (size >= LEAST_BULK && !word_at(now.subject, address)))
            continue;
        check(ep_id_map_add(&now.learnt, address, 0) &&
              ep_array_reserve(&learning->addresses, &learning->address_capacity, learning->address_count + 1,
                               sizeof address));
        learning->addresses[learning->address_count++] = address;
    }
}

/* Most reads are of a few bytes, for which the search of the core would take longest. */
static size_t read_core(subject *it, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address % PAGE_BYTES;
    struct known_page *page = &it->pages[address / PAGE_BYTES % EP_COUNT_OF(it->pages)];
    if (page->start != address - offset) {
        page->start = address - offset;
        page->is_whole = gcd_core_copy(&it->core, page->start, page->bytes, PAGE_BYTES) == PAGE_BYTES;
    }
    if (!page->is_whole || size > PAGE_BYTES - offset)
        return gcd_core_copy(&it->core, address, bytes, size);
    memcpy(bytes, page->bytes + offset, size);
    return size;
}

/* Refusing whole pages makes the cache ask for just the bytes that are wanted. */
static size_t read_changed(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    if (size == PAGE_BYTES && address % PAGE_BYTES == 0)
        return 0;
    size_t count = read_core(now.subject, address, bytes, size);
    if (now.learning)
        learn_words(address, count);
    for (size_t i = 0; i < now.word_count; i++) {
        uint64_t word = now.words[i].address, from = MAX(word, address), to = MIN(word + 8, address + count);
        if (from < to)
            memcpy((char *)bytes + (from - address), (char *)&now.words[i].value + (from - word), to - from);
    }
    return count;
}

/* The linker leads the callers of two functions here, since either would take most of a run: a new address
 * space, whose cache is never used, and the search of the core library's metadata, which has its own fuzzer.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const gcd_clr_type *__real_gcd_clr_core_type(gcd_clr *clr, const char *name);
void __real_gcd_space_close(gcd_address_space *space);

void __wrap_gcd_space_close(gcd_address_space *space)
{
    if (!now.is_reopened)
        __real_gcd_space_close(space);
}

const gcd_clr_type *__wrap_gcd_clr_core_type(gcd_clr *clr, const char *name)
{
    static ep_id_map method_tables;
    if (!now.is_reopened)
        return __real_gcd_clr_core_type(clr, name);
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), clr->profile.major);
    if (!ep_id_map_find(&method_tables, key)) {
        struct asking was = now;
        now = (struct asking){.subject = was.subject};
        const gcd_clr_type *type = __real_gcd_clr_core_type(was.subject->found, name);
        check(ep_id_map_add(&method_tables, key, type ? type->method_table : 0));
        now = was;
    }
    return gcd_clr_type_at(clr, *ep_id_map_find(&method_tables, key));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

gcd_clr *reopen_runtime(const subject *it)
{
    const gcd_clr *found = it->found;
    gcd_clr *clr = malloc(sizeof *clr);
    check(clr);
    *clr = (gcd_clr){.space = found->space,
                     .runtime = found->runtime,
                     .profile = found->profile,
                     .thread_store = found->thread_store,
                     .domain = found->domain,
                     .code_map = found->code_map,
                     .globals = found->globals,
                     .global_count = found->global_count,
                     .no_module = found->no_module,
                     .enum_row = found->enum_row,
                     .delegate_row = found->delegate_row,
                     .canon_row = found->canon_row,
                     .continuation_row = found->continuation_row};
    check(gcd_clr_remember(clr, &clr->modules, found->core_module->module.address,
                           clr->core_module = gcd_clr_keep(clr, 1, sizeof(gcd_module_entry))));
    *clr->core_module = *found->core_module;
    now.is_reopened = true;
    return clr;
}

question learn_question(subject *it, const char *(*ask)(subject *it, uint64_t argument), uint64_t argument)
{
    question learnt = {.ask = ask, .argument = argument};
    now.learning = &learnt;
    report(ask(it, argument));
    check(learnt.address_count > 0);
    now.learning = NULL;
    now.is_reopened = false;
    ep_id_map_free(&now.learnt);
    return learnt;
}

void add_question(subject *it, question learnt)
{
    check(ep_array_reserve(&it->questions, &it->question_capacity, it->question_count + 1, sizeof learnt));
    it->questions[it->question_count++] = learnt;
}

const char *ask_with_damage(const damage *done, const question *asked)
{
    subject *it = done->subject;
    for (size_t i = 0; i < done->change_count; i++) {
        word_change change = done->changes[i];
        uint64_t address = asked->addresses[change.word % asked->address_count];
        uint64_t other = asked->addresses[other_word_of(change) % asked->address_count];
        now.words[i].address = address;
        now.words[i].value = changed_word(word_at(it, address), word_at(it, other), change);
    }
    now.word_count = done->change_count;
    const char *fault = asked->ask(it, asked->argument);
    now.word_count = 0;
    now.is_reopened = false;
    return fault;
}

static bool open_subject(subject *it)
{
    int fd = open(it->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    check(gcd_core_open(&it->core, fd, NULL, NULL));
    close(fd);
    it->source = (gcd_memory_source){
        .read = read_changed, .mappings = mappings_of(&it->core), .mapping_count = it->core.mapping_count};
    now.subject = it;
    it->found = gcd_clr_open(&it->source, NULL);
    /* Naming a type reads the core library's table of nested types. */
    check(it->found && gcd_clr_type_name(it->found, gcd_clr_core_type(it->found, "System.String")));
    return true;
}

damage damage_of(const char *fuzzer, void (*add_questions)(subject *it), const uint8_t *bytes, size_t size)
{
    static const char *const versions[] = {FUZZED_VERSIONS};
    static subject subjects[EP_COUNT_OF(versions)];
    static size_t count;
    for (size_t i = count ? EP_COUNT_OF(versions) : 0; i < EP_COUNT_OF(versions); i++) {
        subject *it = &subjects[count];
        (void)snprintf(it->path, sizeof it->path, "build/fuzz/%s.corpus.%s", fuzzer, versions[i]);
        if (open_subject(it))
            add_questions(&subjects[count++]);
    }
    check(count > 0);

    struct {
        choice choice;
        word_change changes[MOST_CHANGES];
    } input = {0};
    size = MIN(size, sizeof input);
    memcpy(&input, bytes, size);
    subject *it = now.subject = &subjects[input.choice.version % count];
    damage done = {.subject = it,
                   .question = &it->questions[input.choice.question % it->question_count],
                   .is_whole = XXH3_64bits(bytes, size) % WHOLE_EVERY == 0,
                   .change_count = size / sizeof(word_change)};
    memcpy(done.changes, input.changes, sizeof done.changes);
    return done;
}
