#include "gcdump/base/observer.h"

#include <stdarg.h>
#include <stdio.h>

void gcd_notify(const gcd_observer *observer, gcd_notice_level level, const char *format, ...)
{
    if (!observer || !observer->notice)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    observer->notice(observer->context, level, text);
}
