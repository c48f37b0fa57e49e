/* What is known of each dump. The machine's name, folders and the command line are left out: a report gets
 * passed around. */
#include "gcdump/report/html/data.h"

static json_t *dump_json(gcd_encoder *encoder, const gcd_html_dump *dump)
{
    static const char *const verdicts[] = {
        [GCD_COMPLETENESS_UNKNOWN] = "unknown", [GCD_COMPLETE] = "complete", [GCD_INCOMPLETE] = "incomplete"};
    const gcd_facts *facts = &dump->facts;
    const gcd_process_facts *process = &facts->process;
    const char *file = strcmp(dump->path, "-") == 0 ? "standard input" : basename(dump->path);
    const gcd_member members[] = {
        {"file", json_integer(gcd_encode_name(encoder, file))},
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

static json_t *generations_json(const gcd_gc_facts *gc)
{
    json_t *generations = json_array();
    for (size_t i = 0; i < GCD_MAX_GENERATIONS && gc->generations[i].name[0]; i++) {
        const gcd_generation *generation = &gc->generations[i];
        const gcd_member members[] = {
            {"name", gcd_encode_text(generation->name)},
            {"bytes", gcd_encode_integer(generation->bytes)},
            {"live", gcd_encode_integer(generation->live_bytes)},
            {"dead", gcd_encode_integer(generation->dead_bytes)},
            {"free", gcd_encode_integer(generation->free_bytes)},
            {"committed", gcd_encode_integer(generation->committed_bytes)},
            {0},
        };
        gcd_encode_append(&generations, gcd_encode_object(members));
    }
    return generations;
}

json_t *gcd_dump_data(gcd_encoder *encoder)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_census *census = &findings->summaries[findings->dump_count - 1].census;
    json_t *dumps = json_array();
    for (size_t i = 0; i < findings->dump_count; i++)
        gcd_encode_append(&dumps, dump_json(encoder, &findings->dumps[i]));
    const gcd_heap *last = &findings->last;
    const gcd_member members[] = {
        {"dumps", dumps},
        {"unreachedBytes", gcd_encode_integer(census->unreached_bytes)},
        {"generations", generations_json(&last->facts.gc)},
        {"remark", gcd_encode_text(last->facts.process.remark)},
        {"outOfMemory", gcd_encode_text(last->facts.gc.out_of_memory)},
        {"hasValues", json_boolean(gcd_find_text_column(&last->graph.columns, GCD_COLUMN_VALUE))},
        {"process", json_array()},
        {0},
    };
    return gcd_encode_object(members);
}
