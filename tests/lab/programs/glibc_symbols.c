/* .NET for musl needs libstdc++ and libgcc_s, which Debian builds for glibc alone. musl loads those builds,
 * given the few symbols of glibc's that are defined here. */
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are glibc's. */

char __libc_single_threaded;
uint32_t __cpu_model[4];

int __cpu_indicator_init(void)
{
    return 0;
}

uint32_t arc4random(void)
{
    uint32_t number;
    return getrandom(&number, sizeof number, 0) == sizeof number ? number : 0;
}

int __pthread_key_create(pthread_key_t *key, void (*destroy)(void *))
{
    return pthread_key_create(key, destroy);
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time, locale_t locale)
{
    return strftime_l(text, size, format, time, locale);
}

/* The destructors of thread_local objects, by which the runtime learns that a thread has ended. */

typedef struct destructor {
    struct destructor *earlier;
    void (*destroy)(void *);
    void *object;
} destructor;

static pthread_key_t latest_destructor;

static void destroy_all(void *latest)
{
    while (latest) {
        destructor entry = *(destructor *)latest;
        free(latest);
        entry.destroy(entry.object);
        latest = entry.earlier;
    }
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&latest_destructor, destroy_all);
}

int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, __attribute__((unused)) void *owner)
{
    destructor *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    *entry = (destructor){pthread_getspecific(latest_destructor), destroy, object};
    return pthread_setspecific(latest_destructor, entry); /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* The unwinder asks for the frame tables of the library that holds an address. */

typedef struct frame_search {
    uintptr_t address, tables;
} frame_search;

static int search_library(struct dl_phdr_info *library, __attribute__((unused)) size_t size, void *context)
{
    frame_search *search = context;
    int is_inside = 0;
    search->tables = 0;
    for (unsigned i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->tables = start;
        else if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz)
            is_inside = 1;
    }
    return is_inside;
}

/* The result is glibc's struct dl_find_object, of which the unwinder reads the fifth word. */
int find_object(uintptr_t address, uintptr_t *result) __asm__("_dl_find_object");
int find_object(uintptr_t address, uintptr_t *result)
{
    frame_search search = {.address = address};
    int is_found = dl_iterate_phdr(search_library, &search);
    result[4] = search.tables;
    return is_found ? 0 : -1;
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
