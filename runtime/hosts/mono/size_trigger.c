#include "runtime/hosts/mono/size_trigger.h"

#include <gcdump/host.h>

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/hosts/mono/mono_api.h"

static _Atomic uint64_t heap_bytes; /* 0 once the dump has been asked for. */
static char path[2 * PATH_MAX];
static unsigned flags;

uint64_t gcmono_parse_size(const char *text, size_t length)
{
    const char *end = text + length;
    double size = 0, place = 1;
    for (; text < end && isdigit((unsigned char)*text); text++)
        size = size * 10 + (*text - '0');
    for (text += text < end && *text == '.'; text < end && isdigit((unsigned char)*text); text++)
        size += (*text - '0') * (place /= 10);
    static const char units[] = "kmg";
    const char *unit = text < end ? strchr(units, tolower((unsigned char)*text)) : NULL;
    if (unit) {
        size *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        text++;
    }
    size_t rest = (size_t)(end - text);
    bool ends_well = rest <= 2 && strncasecmp(text, &"ib"[2 - rest], rest) == 0;
    return ends_well && size < 0x1p62 ? (uint64_t)size : 0;
}

void gcmono_size_trigger_set(const gcmono_size_trigger *options)
{
    const char *pattern = *options->path ? options->path : "gcdump-%p.nettrace";
    size_t length = 0;
    if (*pattern != '/' && getcwd(path, PATH_MAX - 32)) {
        length = strlen(path);
        path[length++] = '/';
    }
    const char *pid = strstr(pattern, "%p");
    if (pid)
        snprintf(path + length, sizeof path - length, "%.*s%d%s", (int)(pid - pattern), pattern, getpid(),
                 pid + 2);
    else
        snprintf(path + length, sizeof path - length, "%s", pattern);
    flags = GCRT_DUMP_NO_WAIT | (options->with_values ? GCRT_DUMP_VALUES : 0U);
    atomic_store(&heap_bytes, options->heap_bytes);
}

/* Collections do not overlap, so neither do these calls. */
void gcmono_size_trigger_check(void)
{
    uint64_t size = atomic_load(&heap_bytes);
    if (size && (uint64_t)mono_gc_get_heap_size() >= size && gcrt_dump_to_file(path, flags) != GCRT_E_STATE)
        atomic_store(&heap_bytes, 0);
}
