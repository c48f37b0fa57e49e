/* Standard error and standard output, as all commands use them. */
#include "tools/gcdump/console.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/shorten.h"
#include "gcdump/report/table/escape.h"

/* The command's own words for the remedies of the libraries, which name no flag. */

static const char *const remedy_flags[GCD_REMEDY_COUNT] = {
    [GCD_TRY_FORCE] = "pass --force",
    [GCD_TRY_SPOOL] = "name it with --spool-dir",
    [GCD_TRY_TWO_SESSIONS] = "--sessions 2",
    [GCD_TRY_BUFFER] = "raise --buffer-size",
    [GCD_TRY_NO_BLOCKING] = "leave out --buffering",
    [GCD_TRY_MEMORY_METHOD] = "use --method memory",
    [GCD_TRY_CORE_METHOD] = "use --method core",
    [GCD_TRY_EVENTS_METHOD] = "use --method events",
    [GCD_TRY_TRACE_ONLY] = "pass --trace-only",
    [GCD_TRY_TIMEOUT] = "raise -t",
    [GCD_TRY_IDLE_TIMEOUT] = "raise --idle-timeout",
    [GCD_TRY_PORT] = "name the socket with --diagnostic-port",
    [GCD_TRY_PID] = "use -p",
    [GCD_TRY_SUDO] = "sudo gcdump collect -p",
    [GCD_TRY_CHOOSE_PID] = "choose one with -p",
    [GCD_TRY_INTERVAL] = "use --interval",
    [GCD_TRY_OTHER_DUMP] = "choose another with --dump N",
    [GCD_TRY_EARLIER_NAMES] = "pass an earlier dump of the same process with --names-from",
    [GCD_TRY_SYMBOLS] = "pass its .dbg file with --symbols",
    [GCD_TRY_SYSROOT] = "name the folder with its files in --sysroot",
    [GCD_TRY_OUTPUT] = "choose another name with -o",
    [GCD_TRY_OTHER_PLACE] = "choose another place with -o",
    [GCD_TRY_MAX_PAUSE] = "raise --max-pause",
    [GCD_TRY_STREAM] = "stream the trace with --trace-only -o -",
    [GCD_TRY_RUN] = "restart it as `gcdump run -- COMMAND`",
    [GCD_TRY_ALLOCATIONS] = "collect with --allocations",
};

/* Standard error and standard output, as all commands use them. */

#define PROGRESS_INTERVAL_NS UINT64_C(100000000)
#define ERASE_LINE "\r\x1b[K"

enum {
    ESCAPED_CAPACITY = 16384 /* Fixed, so that running out of memory can still be reported. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool verbose, progress_showing;
static uint64_t last_progress_ns;

static bool is_capable_terminal(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && strcmp(kind, "dumb") == 0);
}

/* 0 when it is no terminal: text that goes to a file or to grep stays whole. */
static size_t width_of(int fd)
{
    const char *columns = getenv("COLUMNS");
    long chosen = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (chosen > 0)
        return (size_t)chosen;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void erase_progress(void)
{
    if (progress_showing)
        (void)fputs(ERASE_LINE, stderr);
    progress_showing = false;
}

static void print_message(const char *label, const char *text)
{
    erase_progress();
    (void)fprintf(stderr, "%s%s\n", label, text);
}

static void print_progress(const char *text)
{
    if (!is_capable_terminal(STDERR_FILENO))
        return;
    uint64_t now = ep_now_ns();
    if (last_progress_ns == 0)
        last_progress_ns = now;
    if (now - last_progress_ns < PROGRESS_INTERVAL_NS)
        return;
    last_progress_ns = now;
    ep_buffer line = {0};
    gcd_shorten_text(&line, text, width_of(STDERR_FILENO) - 1);
    (void)fprintf(stderr, ERASE_LINE "%.*s", (int)line.size, line.size ? (const char *)line.bytes : "");
    ep_buffer_free(&line);
    progress_showing = true;
}

/* A NULL label makes it progress. */
static void print_escaped(const char *label, const char *text)
{
    char escaped[ESCAPED_CAPACITY] = {0};
    ep_buffer buffer = ep_buffer_over(escaped, sizeof escaped - 1);
    gcd_escape_for_terminal(&buffer, text);
    pthread_mutex_lock(&lock);
    if (label)
        print_message(label, escaped);
    else
        print_progress(escaped);
    pthread_mutex_unlock(&lock);
}

static void notice(void *context, gcd_notice_level level, const char *text)
{
    (void)context;
    if (level != GCD_DETAIL || verbose)
        print_escaped(level == GCD_PROGRESS ? NULL : level == GCD_WARNING ? "warning: " : "", text);
}

const gcd_observer console = {.notice = notice, .remedies = remedy_flags};

void console_set_verbose(bool wanted)
{
    verbose = wanted;
}

void console_clear_progress(void)
{
    pthread_mutex_lock(&lock);
    erase_progress();
    pthread_mutex_unlock(&lock);
}

exit_status fail_with(const ep_error *error)
{
    print_escaped("gcdump: ", gcd_message_for(&console, error).text);
    return error->status == EP_E_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

exit_status fail_usage(const arguments *arguments, const char *format, ...)
{
    ep_error error = {.status = EP_E_ARGUMENT};
    va_list values;
    va_start(values, format);
    (void)vsnprintf(error.message, sizeof error.message, format, values);
    va_end(values);
    fail_with(&error);
    const command *subcommand = arguments->command;
    (void)fprintf(stderr, "usage: gcdump %s %s\n'gcdump %s --help' gives the options and examples.\n",
                  subcommand->name, subcommand->synopsis ? subcommand->synopsis : "", subcommand->name);
    return EXIT_USAGE;
}

const option format_options[] = {
    {"format", 0, OPTION_CHOICE, "table|json|csv|msgpack", "How to print the result. The default is table."},
    {"wide", 0, OPTION_FLAG, NULL, "Do not shorten names to fit the terminal."},
    {0},
};

const option top_options[] = {
    {"top", 0, OPTION_COUNT, "N", "Show the first N rows. By default only a table is cut."},
    {"all", 0, OPTION_FLAG, NULL, "Show every row."},
    {0},
};

gcd_format result_format(const arguments *arguments)
{
    return (gcd_format)option_number(arguments, "format", GCD_FORMAT_TABLE);
}

size_t result_row_limit(const arguments *arguments, size_t table_rows)
{
    if (option_flag(arguments, "all"))
        return 0;
    return option_number(arguments, "top", result_format(arguments) == GCD_FORMAT_TABLE ? table_rows : 0);
}

gcd_emitter *result_open(const arguments *arguments, size_t table_rows)
{
    const char *no_colour = getenv("NO_COLOR");
    bool decorated = is_capable_terminal(STDOUT_FILENO) && !(no_colour && *no_colour);
    gcd_emit_options options = {.format = result_format(arguments),
                                .row_limit = result_row_limit(arguments, table_rows),
                                .width = option_flag(arguments, "wide") ? 0 : width_of(STDOUT_FILENO),
                                .colour = decorated,
                                .bars = decorated};
    ep_error error;
    gcd_emitter *emitter = NULL;
    console_clear_progress();
    if (options.format == GCD_FORMAT_MSGPACK && isatty(STDOUT_FILENO))
        ep_error_set(&error, EP_E_ARGUMENT, "MessagePack is binary; send it to a file or a pipe");
    else
        emitter = gcd_emit_open(stdout, &options, &error);
    if (!emitter)
        fail_with(&error);
    return emitter;
}

exit_status result_close(gcd_emitter *emitter, exit_status status)
{
    ep_error error;
    console_clear_progress();
    return gcd_emit_close(emitter, &error) ? status : fail_with(&error);
}
