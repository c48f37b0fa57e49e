/* Small heaps made by hand, with roots named as in real dumps. */
#ifndef TESTS_ANALYSIS_HEAPS_H
#define TESTS_ANALYSIS_HEAPS_H

#include "gcdump/heap/facts.h"
#include "tests/files/builder.h"
#include "tests/support/support.h"

typedef struct sketch {
    gcd_builder builder;
    gcd_node statics, locals, handles, finalizer, dependent;
    uint64_t next_address;
    gcd_facts facts; /* For the file. */
} sketch;

sketch *sketch_new(void);
/* An object that `holder` refers to, unless that is GCD_NO_NODE. A name may start with "field:". */
gcd_node sketch_object(sketch *heap, gcd_node holder, const char *type, uint64_t size);
void sketch_link(sketch *heap, gcd_node from, gcd_node to);
/* The root for a static, such as "App.Cache". */
gcd_node sketch_static(sketch *heap, const char *name);
/* A List<T> with its array, which is returned, holding so many new objects of 100 bytes. */
gcd_node sketch_list(sketch *heap, gcd_node holder, const char *item_type, size_t count);

/* Each of these ends the sketch. */
const gcd_graph *sketch_graph(sketch *heap);
const char *sketch_file(sketch *heap);
const char *sketch_incomplete_file(sketch *heap);

/* "type.field > type > ..." for the "steps" of a row in JSON. */
const char *steps_text(const json_t *row);
/* Fails the test if a line is wider. */
void assert_fits(const char *text, size_t width);

#endif
