/* What is known of each dump. The machine's name, folders and the command line are left out: a report gets
 * passed around. */
#include "gcdump/report/html/data.h"

static json_t *dump_json(gcd_encoder *encoder, size_t index)
{
    static const char *const verdicts[] = {
        [GCD_COMPLETENESS_UNKNOWN] = "unknown", [GCD_COMPLETE] = "complete", [GCD_INCOMPLETE] = "incomplete"};
    const gcd_series_dump *dump = &encoder->findings->series->dumps[index];
    const gcd_facts *facts = &dump->facts;
    const gcd_process_facts *process = &facts->process;
    const gcd_json_member members[] = {
        {"file", json_integer(gcd_encode_name(encoder, basename(dump->name)))},
        {"number", gcd_encode_integer(facts->dump_number)},
        {"dumpsInTrace", gcd_encode_integer(facts->dump_count)},
        {"process", json_integer(gcd_encode_name(encoder, process->name))},
        {"runtime", json_integer(gcd_encode_name(encoder, process->runtime))},
        {"pid", gcd_encode_integer(process->pid ? process->pid : process->runtime_pid)},
        {"time", gcd_encode_integer(process->time_unix_ms)},
        {"rss", gcd_encode_integer(process->rss_bytes)},
        {"memoryLimit", gcd_encode_integer(process->memory_limit_bytes)},
        {"verdict", json_string(verdicts[facts->verdict.completeness])},
        {"reason", gcd_encode_text(facts->verdict.reason)},
        {"advice", gcd_encode_text(facts->verdict.advice)},
        {"unnamedTypes", gcd_encode_integer(facts->verdict.unnamed_types)},
        {"sampled", json_boolean(dump->sampled)},
        {"objects", gcd_encode_integer(facts->totals.objects)},
        {"bytes", gcd_encode_integer(facts->totals.bytes)},
        {"references", gcd_encode_integer(facts->totals.references)},
        {"method", gcd_encode_text(process->method)},
        {0},
    };
    return gcd_encode_object(members);
}

json_t *gcd_dump_data(gcd_encoder *encoder)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_census *census = &findings->summary->census;
    json_t *dumps = json_array();
    for (size_t i = 0; i < findings->series->count; i++)
        gcd_encode_append(&dumps, dump_json(encoder, i));
    return json_pack("{so sI so}", "dumps", dumps, "unreachedBytes",
                     gcd_encode_number(census->unreached_bytes), "remark",
                     gcd_encode_text(findings->heap->facts.process.remark));
}
