/* What each output format implements behind emit.h. */
#ifndef GCD_EMIT_FORMAT_H
#define GCD_EMIT_FORMAT_H

#include "eventpipe/base/buffer.h"
#include "gcdump/report/table/emit.h"

struct gcd_emitter {
    FILE *stream;
    gcd_emit_options options;
    const struct gcd_emit_format *format;
    void *state;   /* The format's own: state_size zeroed bytes. */
    ep_buffer out; /* Formats append here; failing it fails the result. */
    int write_error;

    /* The open table, if columns is not NULL. */
    const gcd_column *columns;
    size_t column_count;
    uint64_t rows_shown, rows_dropped;
    bool table_hidden;
};

/* A format for machines sees only facts and tables that have a key, and no lines. */
typedef struct gcd_emit_format {
    size_t state_size;
    void (*fact)(gcd_emitter *emitter, const char *name, gcd_value value);
    void (*table_begin)(gcd_emitter *emitter, const char *key);
    void (*row)(gcd_emitter *emitter, const gcd_value *cells);
    void (*table_end)(gcd_emitter *emitter);
    void (*line)(gcd_emitter *emitter, gcd_style style, const char *text); /* Only the format for people. */
    void (*finish)(gcd_emitter *emitter); /* Also frees what the state holds. */
} gcd_emit_format;

extern const gcd_emit_format gcd_table_format, gcd_json_format, gcd_csv_format, gcd_msgpack_format;

static inline bool gcd_value_is_text(gcd_value value)
{
    return value.kind == GCD_VALUE_TEXT || value.kind == GCD_VALUE_TYPE_NAME;
}

bool gcd_value_is_null(gcd_value value);

static inline bool gcd_list_is_plain(const gcd_list *list)
{
    return list->column_count == 1 && !list->columns[0].key;
}

/* These append a value as text that is not yet escaped. Null gives nothing. */
void gcd_value_plain(ep_buffer *out, gcd_value value);
void gcd_value_readable(ep_buffer *out, gcd_value value);

#endif
