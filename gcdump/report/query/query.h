/* SQL over a loaded heap. docs/inspecting.md has the tables. */
#ifndef GCD_QUERY_H
#define GCD_QUERY_H

#include <signal.h>

#include "gcdump/heap/heap.h"
#include "gcdump/report/table/emit.h"

typedef struct gcd_query gcd_query;

/* Prepares one statement, which may only read; a fault in it is EP_E_ARGUMENT. The heap, which should have
 * its addresses and fields, is borrowed until the close. Setting *cancelled stops the statement. */
gcd_query *gcd_query_open(gcd_heap *heap, const char *sql, const volatile sig_atomic_t *cancelled,
                          ep_error *error);
/* Runs the statement as far as its first row, so that most failures come before any output. */
bool gcd_query_start(gcd_query *query, ep_error *error);
/* Emits the table "rows". The query must stay open until the emitter is closed. */
bool gcd_query_emit(gcd_query *query, gcd_emitter *emitter, ep_error *error);
size_t gcd_query_column_count(const gcd_query *query);
void gcd_query_close(gcd_query *query);

#endif
