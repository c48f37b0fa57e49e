#include "gcdump/report/table/emit.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "gcdump/report/table/emit_format.h"

enum {
    WRITE_THRESHOLD = 1 << 14
};

gcd_emitter *gcd_emit_open(FILE *stream, const gcd_emit_options *options, ep_error *error)
{
    static const gcd_emit_format *const formats[] = {
        [GCD_FORMAT_TABLE] = &gcd_table_format,
        [GCD_FORMAT_JSON] = &gcd_json_format,
        [GCD_FORMAT_CSV] = &gcd_csv_format,
        [GCD_FORMAT_MSGPACK] = &gcd_msgpack_format,
    };
    const gcd_emit_format *format = formats[options->format];
    gcd_emitter *emitter = malloc(sizeof *emitter);
    void *state = calloc(1, format->state_size);
    if (!emitter || !state) {
        free(emitter);
        free(state);
        (void)ep_fail_memory(error, "the result");
        return NULL;
    }
    *emitter = (gcd_emitter){.stream = stream, .options = *options, .format = format, .state = state};
    return emitter;
}

gcd_emit_options *gcd_emit_settings(gcd_emitter *emitter)
{
    return &emitter->options;
}

static bool is_for_people(const gcd_emitter *emitter)
{
    return emitter->format->line != NULL;
}

static void write_out(gcd_emitter *emitter, size_t threshold)
{
    ep_buffer *out = &emitter->out;
    if (out->size <= threshold)
        return;
    if (!out->failed && !emitter->write_error &&
        fwrite(out->bytes, 1, out->size, emitter->stream) != out->size)
        emitter->write_error = errno;
    out->size = 0;
}

static void end_table(gcd_emitter *emitter)
{
    if (emitter->columns && !emitter->table_hidden)
        emitter->format->table_end(emitter);
    emitter->columns = NULL;
    write_out(emitter, WRITE_THRESHOLD);
}

void gcd_emit_fact(gcd_emitter *emitter, const char *key, const char *title, gcd_value value)
{
    end_table(emitter);
    const char *name = is_for_people(emitter) ? title : key;
    if (name)
        emitter->format->fact(emitter, name, value);
}

void gcd_emit_table(gcd_emitter *emitter, const char *key, const gcd_column *columns, size_t column_count)
{
    end_table(emitter);
    emitter->columns = columns;
    emitter->column_count = column_count;
    emitter->rows_shown = emitter->rows_dropped = 0;
    emitter->table_hidden = !is_for_people(emitter) && !key;
    if (!emitter->table_hidden)
        emitter->format->table_begin(emitter, key);
}

void gcd_emit_row(gcd_emitter *emitter, const gcd_value *cells)
{
    if (!emitter->columns || emitter->table_hidden)
        return;
    if (emitter->options.row_limit && emitter->rows_shown == emitter->options.row_limit) {
        emitter->rows_dropped++;
        return;
    }
    emitter->format->row(emitter, cells);
    emitter->rows_shown++;
    write_out(emitter, WRITE_THRESHOLD);
}

void gcd_emit_line(gcd_emitter *emitter, gcd_style style, const char *format, ...)
{
    end_table(emitter);
    if (!is_for_people(emitter))
        return;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        emitter->out.failed = true;
        return;
    }
    emitter->format->line(emitter, style, text);
    free(text);
}

void gcd_emit_blank_line(gcd_emitter *emitter)
{
    gcd_emit_line(emitter, GCD_PLAIN, "%s", "");
}

bool gcd_emit_close(gcd_emitter *emitter, ep_error *error)
{
    end_table(emitter);
    emitter->format->finish(emitter);
    write_out(emitter, 0);
    if (fflush(emitter->stream) != 0 && !emitter->write_error)
        emitter->write_error = errno;
    bool out_of_memory = emitter->out.failed;
    int write_error = emitter->write_error;
    ep_buffer_free(&emitter->out);
    free(emitter->state);
    free(emitter);
    if (out_of_memory)
        return ep_fail_memory(error, "the result");
    errno = write_error;
    return write_error == 0 || ep_fail_errno(error, "cannot write the result");
}
