#include "eventpipe/base/settings.h"

#include <stdio.h>
#include <stdlib.h>

static const char *prefixed_setting(const char *prefix, const char *name)
{
    char variable[64];
    (void)snprintf(variable, sizeof variable, "%s%s", prefix, name);
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

const char *ep_setting(const char *name)
{
    const char *value = prefixed_setting("DOTNET_", name);
    return value ? value : prefixed_setting("COMPlus_", name);
}
