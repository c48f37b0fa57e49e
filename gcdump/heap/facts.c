#include "gcdump/heap/facts.h"

#include <stdarg.h>
#include <stdio.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

void gcd_set_text(char *array, size_t size, ep_text text)
{
    ep_buffer copy = ep_buffer_over(array, size - 1);
    size_t whole = 0;
    while (text.size && !copy.failed) {
        ep_buffer_utf8_character(&copy, ep_text_next(&text));
        whole = copy.failed ? whole : copy.size;
    }
    array[whole] = '\0';
}

void gcd_verdict_fault(gcd_verdict *verdict, const char *advice, const char *format, ...)
{
    char reasons[2 * sizeof verdict->reason];
    int length = snprintf(reasons, sizeof reasons, "%s%s", verdict->reason, *verdict->reason ? "; " : "");
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reasons + length, sizeof reasons - (size_t)length, format, arguments);
    va_end(arguments);

    verdict->completeness = GCD_INCOMPLETE;
    GCD_SET_TEXT(verdict->reason, ep_text_of(reasons));
    if (!*verdict->advice)
        GCD_SET_TEXT(verdict->advice, ep_text_of(advice));
}

void gcd_warn_of_verdict(const gcd_observer *observer, const char *name, const gcd_facts *facts)
{
    const gcd_verdict *verdict = &facts->verdict;
    bool was_read =
        strcmp(facts->process.method, "memory") == 0 || strcmp(facts->process.method, "core") == 0;
    const char *types = verdict->unnamed_types == 1 ? "type with" : "types with";
    const char *remedy = verdict->lost_events ? gcd_remedy_for(observer, GCD_TRY_BUFFER) : "";
    const char *advice = verdict->lost_events ? GCD_AFTER_LARGER_BUFFER : verdict->advice;
    if (verdict->completeness == GCD_INCOMPLETE)
        gcd_notify(observer, GCD_WARNING,
                   "%s is incomplete%s%s. Its counts are lower bounds, and its paths and "
                   "retained sizes may mislead%s%s%s",
                   name, *verdict->reason ? ": " : "", verdict->reason, *advice ? "; " : "", remedy, advice);
    if (verdict->unnamed_types && was_read)
        gcd_notify(observer, GCD_WARNING,
                   "%s has %s %s no name, since the metadata of their assemblies could not be read", name,
                   gcd_count_text(verdict->unnamed_types).text, types);
    else if (verdict->unnamed_types)
        gcd_notify(
            observer, GCD_WARNING,
            "%s has %s %s no name. While another tracing session holds the Type keyword, .NET sends each "
            "name only once: stop that session, or %s. Names are also "
            "lost with lost events. For a NativeAOT program, %s",
            name, gcd_count_text(verdict->unnamed_types).text, types,
            gcd_remedy_for(observer, GCD_TRY_EARLIER_NAMES), gcd_remedy_for(observer, GCD_TRY_SYMBOLS));
}

static void overlay_text(char *fact, const char *known, size_t size)
{
    if (*known)
        gcd_set_text(fact, size, (ep_text){.bytes = (const uint8_t *)known, .size = strnlen(known, size)});
}

static void overlay_number(uint64_t *fact, uint64_t known)
{
    if (known)
        *fact = known;
}

void gcd_process_facts_overlay(gcd_process_facts *facts, const gcd_process_facts *known)
{
    overlay_text(facts->name, known->name, sizeof facts->name);
    overlay_text(facts->command_line, known->command_line, sizeof facts->command_line);
    overlay_text(facts->machine, known->machine, sizeof facts->machine);
    overlay_text(facts->runtime, known->runtime, sizeof facts->runtime);
    overlay_number(&facts->pid, known->pid);
    overlay_number(&facts->runtime_pid, known->runtime_pid);
    overlay_number(&facts->rss_bytes, known->rss_bytes);
    overlay_number(&facts->memory_limit_bytes, known->memory_limit_bytes);
    overlay_number(&facts->pause_ns, known->pause_ns);
    overlay_number(&facts->time_unix_ms, known->time_unix_ms);
    overlay_number(&facts->start_ticks, known->start_ticks);
    overlay_number(&facts->string_type_id, known->string_type_id);
    overlay_number(&facts->age_ms, known->age_ms);
    overlay_number(&facts->file_rss_bytes, known->file_rss_bytes);
    overlay_number(&facts->family, known->family);
    overlay_number(&facts->threads, known->threads);
    overlay_number(&facts->assemblies, known->assemblies);
    overlay_number(&facts->gc_handles, known->gc_handles);
    overlay_text(facts->method, known->method, sizeof facts->method);
    overlay_text(facts->image_path, known->image_path, sizeof facts->image_path);
    overlay_text(facts->build_id, known->build_id, sizeof facts->build_id);
    overlay_text(facts->remark, known->remark, sizeof facts->remark);
}
