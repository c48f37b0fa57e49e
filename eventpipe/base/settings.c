#include "eventpipe/base/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

const char *ep_trimmed(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}
