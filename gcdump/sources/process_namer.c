#include "gcdump/sources/process_namer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gcdump/process/runtime_kind.h"
#include "gcdump/sources/coreclr/namer.h"
#include "gcdump/sources/nativeaot/symbols.h"

#define WHAT_IS_ADDED "the names of fields, of statics' classes, of outer classes and of methods"

typedef struct open_symbols {
    int fd;
    char path[32];
} open_symbols;

static void close_symbols(void *context)
{
    close(((open_symbols *)context)->fd);
    free(context);
}

static gcd_open_namer open_symbols_of(pid_t pid, const gcd_observer *observer)
{
    ep_error error;
    open_symbols *symbols = malloc(sizeof *symbols);
    if (symbols && (symbols->fd = gcd_find_symbol_file(pid, &error)) >= 0) {
        (void)snprintf(symbols->path, sizeof symbols->path, "/proc/self/fd/%d", symbols->fd);
        return (gcd_open_namer){.namer.context = symbols, .close = close_symbols, .symbols = symbols->path};
    }
    if (symbols)
        gcd_notify(observer, GCD_WARNING, "the types have no names, since %s", error.message);
    free(symbols);
    return (gcd_open_namer){0};
}

gcd_open_namer gcd_open_process_namer(pid_t pid, const gcd_early_copy *copy, const gcd_observer *observer)
{
    char executable[32];
    (void)snprintf(executable, sizeof executable, "/proc/%d/exe", (int)pid);
    if (gcd_inspect_image(executable).kind == GCD_RUNTIME_NATIVE_AOT)
        return open_symbols_of(pid, observer);
    gcd_open_namer open = {0};
    ep_error error;
    gcd_clr *clr = gcd_clr_open_process(pid, &error);
    if (clr && gcd_clr_namer_open(clr, copy ? gcd_early_copy_source(copy) : NULL, &open, &error))
        return open;
    gcd_notify(observer, GCD_NOTICE, "the dump lacks " WHAT_IS_ADDED ": %s", error.message);
    return open;
}
