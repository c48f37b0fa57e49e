/* No exported call reaches the mark. It is the one word of Mono's record of a thread that is 0 before the
 * handler, 1 inside it and 0 again after it, and is found by watching one sample. */
#include "runtime/hosts/mono/signal_guard.h"

#include <malloc.h>
#include <mono/jit/jit.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <ucontext.h>

#include "runtime/hosts/mono/mono_api.h"

enum {
    MAX_RECORD_WORDS = 1024,
    UNKNOWN = -1,
};

typedef volatile int32_t record_word;

static bool is_tested_build;
static struct sigaction monos_action;
static atomic_int mark_index = UNKNOWN;

/* One thread searches at a time, and the rest is that thread's. */
static record_word *_Atomic searched_record;
static size_t searched_words;
static bool could_be_mark[MAX_RECORD_WORDS];

static void keep_words_equal_to(record_word *record, int32_t value)
{
    for (size_t i = 0; i < searched_words; i++)
        could_be_mark[i] = could_be_mark[i] && record[i] == value;
}

static void search_for_mark(record_word *record, int number, siginfo_t *info, void *context)
{
    size_t words = malloc_usable_size((void *)record) / sizeof *record;
    searched_words = words < MAX_RECORD_WORDS ? words : MAX_RECORD_WORDS;
    for (size_t i = 0; i < searched_words; i++)
        could_be_mark[i] = record[i] == 0;
    monos_action.sa_sigaction(number, info, context);
    keep_words_equal_to(record, 0);

    /* Another word may flip by chance, and Mono may have ignored the signal. Then the next sample tries. */
    int found = UNKNOWN, count = 0;
    for (size_t i = 0; i < searched_words; i++) {
        if (could_be_mark[i]) {
            found = (int)i;
            count++;
        }
    }
    if (count == 1)
        atomic_store(&mark_index, found);
}

/* Mono signals a thread again only once it has handled the last signal, so dropping one ends that thread's
 * samples. That is still better than the abort. */
static void sample_marked_thread(record_word *mark, int number, siginfo_t *info, void *context)
{
    if (!is_tested_build)
        return;
    int32_t saved = *mark;
    *mark = 0;
    monos_action.sa_sigaction(number, info, context);
    *mark = saved;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    record_word *record = mono_thread_info_current_unchecked(), *nobody = NULL;
    int index = atomic_load(&mark_index);
    if (record && index != UNKNOWN && record[index] != 0) {
        sample_marked_thread(&record[index], number, info, context);
    } else if (record && index == UNKNOWN &&
               atomic_compare_exchange_strong(&searched_record, &nobody, record)) {
        search_for_mark(record, number, info, context);
        atomic_store(&searched_record, NULL);
    } else {
        monos_action.sa_sigaction(number, info, context);
    }
}

/* Mono takes whichever signal is free. It is the one that is blocked in the handler and was not before. */
static void wrap_handler(const ucontext_t *interrupted)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&blocked, number) != 1 || sigismember(&interrupted->uc_sigmask, number) == 1)
            continue;
        if (sigaction(number, NULL, &monos_action) == 0 && (monos_action.sa_flags & SA_SIGINFO)) {
            struct sigaction guarded = monos_action;
            guarded.sa_sigaction = on_signal;
            sigaction(number, &guarded, NULL);
        }
        return;
    }
}

static bool is_tested(const char *build)
{
#ifdef __x86_64__
    static const char tested[] = "6.8.0.105 (Debian 6.8.0.105+dfsg-3.3";
    return strncmp(build, tested, strlen(tested)) == 0;
#else
    (void)build;
    return false;
#endif
}

void gcmono_guard_prepare(void)
{
    char *build = mono_get_runtime_build_info();
    is_tested_build = build && is_tested(build);
    mono_free(build);
}

void gcmono_guard_samples(const void *machine_context)
{
    static atomic_flag wrapped = ATOMIC_FLAG_INIT;
    if (atomic_load(&mark_index) != UNKNOWN)
        return;
    record_word *record = mono_thread_info_current_unchecked();
    if (!atomic_flag_test_and_set(&wrapped))
        wrap_handler(machine_context);
    else if (record && record == atomic_load(&searched_record))
        keep_words_equal_to(record, 1);
}
