/* The one way that results become text, JSON, CSV or MessagePack. A result is a map of facts and
 * tables. All text is treated as untrusted and escaped as each format needs. Errors stick, and
 * gcd_emit_close reports the first. */
#ifndef GCD_EMIT_H
#define GCD_EMIT_H

#include <stdint.h>
#include <stdio.h>

#include "eventpipe/base/error.h"

typedef enum gcd_format {
    GCD_FORMAT_TABLE,
    GCD_FORMAT_JSON,
    GCD_FORMAT_CSV, /* The first table; or, if there is none, the facts as key and value. */
    GCD_FORMAT_MSGPACK,
} gcd_format;

/* The kind says how a value reads in a table. The other formats give the plain value. */
typedef enum gcd_value_kind {
    GCD_VALUE_NULL,
    GCD_VALUE_BOOL,
    GCD_VALUE_NUMBER,       /* 12345, as for a pid. */
    GCD_VALUE_COUNT,        /* 12,345 */
    GCD_VALUE_BYTES,        /* 12.1 KB */
    GCD_VALUE_COUNT_CHANGE, /* +12,345 */
    GCD_VALUE_BYTES_CHANGE, /* -12.1 KB */
    GCD_VALUE_ADDRESS,      /* "0x7f00", as text in every format. */
    GCD_VALUE_REAL,
    GCD_VALUE_SHARE,   /* A fraction: 12.5% */
    GCD_VALUE_SECONDS, /* 120 ms */
    GCD_VALUE_TEXT,
    GCD_VALUE_TYPE_NAME, /* Text that a table shortens as a type's name when it is too wide. */
    GCD_VALUE_LIST,      /* Nested rows; joined into one cell in a table and in CSV. */
    GCD_VALUE_MAP,       /* A list of one row. Only JSON and MessagePack show it. */
} gcd_value_kind;

enum {
    GCD_COLUMN_BAR = 1,    /* On a terminal, a bar follows the number, scaled to the largest. */
    GCD_COLUMN_INDENT = 2, /* In a table this number is not shown, but indents the last column. */
};

typedef struct gcd_column {
    const char *key;   /* NULL: only in a table. */
    const char *title; /* NULL: not in a table. */
    unsigned flags;
} gcd_column;

typedef struct gcd_list {
    const gcd_column *columns; /* A single column with no key makes a plain array of values. */
    size_t column_count, row_count;
    const struct gcd_value *cells; /* Row by row. */
} gcd_list;

/* Text and lists are borrowed only for the call that takes the value. */
typedef struct gcd_value {
    gcd_value_kind kind;
    union {
        uint64_t number;
        int64_t change;
        double real;
        const char *text; /* NULL gives null. */
        const gcd_list *list;
    };
} gcd_value;

#define GCD_NULL ((gcd_value){.kind = GCD_VALUE_NULL})
#define GCD_BOOL(v) ((gcd_value){.kind = GCD_VALUE_BOOL, .number = (v)})
#define GCD_NUMBER(v) ((gcd_value){.kind = GCD_VALUE_NUMBER, .number = (v)})
#define GCD_COUNT(v) ((gcd_value){.kind = GCD_VALUE_COUNT, .number = (v)})
#define GCD_BYTES(v) ((gcd_value){.kind = GCD_VALUE_BYTES, .number = (v)})
#define GCD_COUNT_CHANGE(v) ((gcd_value){.kind = GCD_VALUE_COUNT_CHANGE, .change = (v)})
#define GCD_BYTES_CHANGE(v) ((gcd_value){.kind = GCD_VALUE_BYTES_CHANGE, .change = (v)})
#define GCD_ADDRESS(v) ((gcd_value){.kind = GCD_VALUE_ADDRESS, .number = (v)})
#define GCD_REAL(v) ((gcd_value){.kind = GCD_VALUE_REAL, .real = (v)})
#define GCD_SHARE(v) ((gcd_value){.kind = GCD_VALUE_SHARE, .real = (v)})
#define GCD_SECONDS(v) ((gcd_value){.kind = GCD_VALUE_SECONDS, .real = (v)})
#define GCD_TEXT(v) ((gcd_value){.kind = GCD_VALUE_TEXT, .text = (v)})
#define GCD_TYPE_NAME(v) ((gcd_value){.kind = GCD_VALUE_TYPE_NAME, .text = (v)})
#define GCD_MAP(v) ((gcd_value){.kind = GCD_VALUE_MAP, .list = (v)})
#define GCD_LIST(v) ((gcd_value){.kind = GCD_VALUE_LIST, .list = (v)})

typedef struct gcd_emit_options {
    gcd_format format;
    size_t row_limit; /* Rows past it are dropped from each table, and the text says how many. 0: none. */
    size_t width;     /* Of a line of text; the last column is shortened to fit. 0: no limit. */
    bool whole_names; /* Lines wrap at the width, but a name that is wider stays whole. */
    bool colour, bars;
} gcd_emit_options;

typedef struct gcd_emitter gcd_emitter;

/* The stream is borrowed until the close. NULL when out of memory. */
gcd_emitter *gcd_emit_open(FILE *stream, const gcd_emit_options *options, ep_error *error);
/* Ends the result, flushes the stream and frees the emitter. */
bool gcd_emit_close(gcd_emitter *emitter, ep_error *error);
/* They may be changed between tables. */
gcd_emit_options *gcd_emit_settings(gcd_emitter *emitter);

/* The width of the line that a name must fit in, or 0 if it stays whole. */
size_t gcd_emit_name_width(const gcd_emitter *emitter);

/* As for a column, a NULL key or title leaves the fact out of those formats. */
void gcd_emit_fact(gcd_emitter *emitter, const char *key, const char *title, gcd_value value);
/* Starts a table, which lasts until anything but a row is emitted. The columns are borrowed until
 * the close. A NULL key keeps the table out of the machine formats. */
void gcd_emit_table(gcd_emitter *emitter, const char *key, const gcd_column *columns, size_t column_count);
void gcd_emit_row(gcd_emitter *emitter, const gcd_value *cells);

typedef enum gcd_style {
    GCD_PLAIN,
    GCD_STRONG,
    GCD_FAINT,
} gcd_style;

/* A line for people, left out of the machine formats. It wraps at spaces, keeping its indent. */
void gcd_emit_line(gcd_emitter *emitter, gcd_style style, const char *format, ...) EP_PRINTF(3, 4);
void gcd_emit_blank_line(gcd_emitter *emitter);

#endif
