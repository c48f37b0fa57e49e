#include "gcdump/api/handles.h"

static _Thread_local ep_error last_error;

ep_error *gcd_api_error(void)
{
    return &last_error;
}

gcdump_status gcd_api_failure(void)
{
    switch (last_error.status) {
    case EP_E_MEMORY:
        return GCDUMP_E_MEMORY;
    case EP_E_SYSTEM:
        return GCDUMP_E_SYSTEM;
    case EP_E_NOT_FOUND:
        return GCDUMP_E_NOT_FOUND;
    case EP_E_ARGUMENT:
        return GCDUMP_E_ARGUMENT;
    default:
        return GCDUMP_E_INPUT;
    }
}

const char *gcdump_last_error(void)
{
    return last_error.message;
}
