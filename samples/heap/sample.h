/* What the samples on the built-in heap share. They end the process when memory runs out. */
#ifndef SAMPLES_HEAP_SAMPLE_H
#define SAMPLES_HEAP_SAMPLE_H

#include <gcdump/heap.h>

#include <pthread.h>

/* Creates the heap and makes it dumpable. */
gcheap *sample_start(void);
/* Call it once every thread has detached. */
void sample_stop(gcheap *heap);

/* Gives back a pointer that is not NULL. */
void *sample_require(const void *pointer);
pthread_t sample_thread(void *(*run)(void *), void *argument);
void sample_join(gcheap_thread *thread, pthread_t other);
void sample_sleep_ms(gcheap_thread *thread, unsigned milliseconds);
/* Waits for a line on standard input. False at its end. */
bool sample_await_line(gcheap_thread *thread);

const gcheap_type *sample_type(gcheap *heap, const char *name, gcheap_kind kind, size_t size,
                               const gcheap_field *fields, size_t field_count);

/* Arguments for sample_type: a struct's size and its references, each as {"Name", offsetof(...)}. */
#define LAYOUT(type, ...)                              \
    sizeof(type), (const gcheap_field[]){__VA_ARGS__}, \
        sizeof((const gcheap_field[]){__VA_ARGS__}) / sizeof(gcheap_field)
#define ARRAY_OF_REFERENCES GCHEAP_ARRAY, LAYOUT(void *, {NULL, 0})
#define NO_REFERENCES(size) size, NULL, 0

#endif
