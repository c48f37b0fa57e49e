#include "samples/heap/sample.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void *sample_require(const void *pointer)
{
    if (!pointer) {
        (void)fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        exit(EXIT_FAILURE);
    }
    return (void *)pointer;
}

gcheap *sample_start(void)
{
    gcheap *heap = sample_require(gcheap_create(NULL));
    gcrt_options options = {.struct_size = sizeof options, .host_name = "heap"};
    /* A program runs just as well when it cannot be dumped. */
    if (gcrt_start(&options) != GCRT_OK || gcrt_dumps_enable(gcheap_walker(heap)) != GCRT_OK)
        (void)fprintf(stderr, "%s: dumps are off: %s\n", program_invocation_short_name, gcrt_error_message());
    return heap;
}

void sample_stop(gcheap *heap)
{
    gcrt_stop();
    gcheap_destroy(heap);
}

pthread_t sample_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    sample_require(pthread_create(&thread, NULL, run, argument) == 0 ? &thread : NULL);
    return thread;
}

void sample_join(gcheap_thread *thread, pthread_t other)
{
    gcheap_blocking_begin(thread);
    pthread_join(other, NULL);
    gcheap_blocking_end(thread);
}

void sample_sleep_ms(gcheap_thread *thread, unsigned milliseconds)
{
    struct timespec time = {.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1000000L};
    gcheap_blocking_begin(thread);
    nanosleep(&time, NULL);
    gcheap_blocking_end(thread);
}

bool sample_await_line(gcheap_thread *thread)
{
    int character;
    gcheap_blocking_begin(thread);
    (void)fflush(stdout);
    while ((character = getchar()) != EOF && character != '\n')
        continue;
    gcheap_blocking_end(thread);
    return character != EOF;
}

const gcheap_type *sample_type(gcheap *heap, const char *name, gcheap_kind kind, size_t size,
                               const gcheap_field *fields, size_t field_count)
{
    gcheap_type_options options = {.struct_size = sizeof options,
                                   .name = name,
                                   .kind = kind,
                                   .size = size,
                                   .fields = fields,
                                   .field_count = field_count};
    return sample_require(gcheap_define_type(heap, &options));
}
