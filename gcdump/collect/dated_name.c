#include "gcdump/collect/dated_name.h"

#include <time.h>

#include "eventpipe/base/buffer.h"

char *gcd_dated_name(const char *folder, uint64_t pid, const char *ending)
{
    time_t now = time(NULL);
    struct tm local = {0};
    char date[32] = "";
    (void)localtime_r(&now, &local);
    (void)strftime(date, sizeof date, "%Y%m%d_%H%M%S", &local);
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    ep_buffer name = {0};
    ep_buffer_printf(&name, "%s%s%s_%llu%s", folder, needs_slash ? "/" : "", date, (unsigned long long)pid,
                     ending);
    return ep_buffer_take_string(&name);
}
