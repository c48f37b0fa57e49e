/* Why a candidate is a suspect or is none, and what the search as a whole found. */
#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/explain.h"
#include "gcdump/base/units.h"

static gcd_short_text bytes_text(double bytes)
{
    return gcd_bytes_text((uint64_t)bytes);
}

static void put_evidence(ep_buffer *out, const gcd_case *leak)
{
    size_t dump_count = leak->groups->matched->dump_count;
    if (dump_count <= 2)
        ep_buffer_string(out, dump_count == 1 ? "it is large" : "it grew between the two dumps");
    else if (leak->ruling.slows)
        ep_buffer_string(out, "it keeps growing, but more slowly");
    else if (leak->ruling.always_rises)
        ep_buffer_string(out, "it grew throughout");
    else
        ep_buffer_string(out, "it grew, though not in every interval");
    if (leak->ruling.stays)
        ep_buffer_string(out, ", and the same objects stay");
}

static const char *load_text(gcd_load_kind kind)
{
    switch (kind) {
    case GCD_LOAD_POOL:
        return "a pool, which fills with the peak load";
    case GCD_LOAD_METHODS:
        return "async methods in flight come and go with the load";
    case GCD_LOAD_THREADS:
        return "locals and per-thread caches come and go with the threads";
    case GCD_LOAD_FINALIZER:
        return "the finalizer queue fills and empties, and these were not seen to stay in it";
    case GCD_LOAD_UNREACHED:
        return "no root reaches them";
    default:
        return "connections and requests come and go with the load";
    }
}

char *gcd_word_reason(const gcd_case *leak)
{
    const gcd_ruling *ruling = &leak->ruling;
    ep_buffer text = {0};
    switch (ruling->outcome) {
    case GCD_IS_SUSPECT:
        put_evidence(&text, leak);
        break;
    case GCD_TOO_SMALL:
        ep_buffer_printf(&text, "under the limit of %s", bytes_text(ruling->least).text);
        break;
    case GCD_TOO_FEW:
        ep_buffer_printf(&text, "it gained fewer than %.0f objects", ruling->least);
        break;
    case GCD_TOO_SLIGHT:
        ep_buffer_printf(&text, "it gained under %.0f%% of its objects, and not steadily",
                         100 * gcd_policy.slight);
        break;
    case GCD_UNEVEN:
        ep_buffer_string(&text, "it grew unevenly, as tables do while a process warms up");
        break;
    case GCD_SLOWING:
        ep_buffer_string(&text, "it is slowing down, as a cache does that fills");
        break;
    case GCD_NOT_SUSTAINED:
        ep_buffer_string(&text, "it fell, levelled off or rose only once");
        break;
    case GCD_FOLLOWS_THE_LOAD:
        ep_buffer_string(&text, load_text(ruling->load));
        break;
    case GCD_ONLY_MOVED:
        ep_buffer_string(&text, "the objects only moved here: their type's total did not grow with them");
        break;
    case GCD_PART_OF_ANOTHER:
        ep_buffer_printf(
            &text, "it belongs to the finding for %s",
            gcd_type_at(leak->groups->matched, leak->blame->items[leak->candidate->leader].named)->name);
        break;
    case GCD_IGNORED:
        ep_buffer_string(&text, "it is ignored");
        break;
    }
    return ep_buffer_take_string(&text);
}

char *gcd_word_verdict(const gcd_leaks *leaks, size_t ignored_count, const gcd_leaks_options *options)
{
    ep_buffer text = {0};
    size_t count = leaks->suspect_count;
    if (count > 0 && leaks->dump_count == 1)
        ep_buffer_printf(&text, "%zu %s a large part of the heap.", count,
                         count == 1 ? "structure holds" : "structures hold");
    else if (count > 0)
        ep_buffer_printf(&text, "%zu %s by %s%s.", count, count == 1 ? "suspect grew" : "suspects grew",
                         gcd_bytes_text((uint64_t)leaks->growth).text, count == 1 ? "" : " together");
    else if (leaks->dump_count == 1)
        ep_buffer_string(&text, "No suspects: no one structure holds a large part of the heap.");
    else if (options->native_growth)
        ep_buffer_string(&text,
                         "No suspects among the objects, but memory that they do not explain keeps growing.");
    else if (leaks->minor_count > 0)
        ep_buffer_string(&text, "No suspects, but there is growth too small or too erratic to blame.");
    else
        ep_buffer_string(&text, "No suspects: no objects grew past the limits.");
    if (ignored_count > 0)
        ep_buffer_printf(&text, " %zu that grew %s ignored.", ignored_count,
                         ignored_count == 1 ? "is" : "are");
    return ep_buffer_take_string(&text);
}

char *gcd_word_limits(size_t dump_count, const gcd_leaks_options *options)
{
    ep_buffer text = {0};
    if (options->min_bytes)
        ep_buffer_printf(&text, "A suspect must %s %s.", dump_count == 1 ? "hold" : "keep growing, and gain",
                         gcd_bytes_text(options->min_bytes).text);
    else if (dump_count == 1)
        ep_buffer_printf(&text, "A suspect must hold %s, and %.0f%% of the heap.",
                         bytes_text(gcd_policy.size).text, 100 * gcd_policy.heap_share);
    else
        ep_buffer_printf(
            &text,
            "A suspect must keep growing, and gain %s in the application's objects, %s in others, %s in "
            "what follows the load, or %s in a pool.",
            bytes_text(gcd_policy.own.bytes).text,
            bytes_text(dump_count == 2 ? gcd_policy.foreign_two : gcd_policy.foreign.bytes).text,
            bytes_text(gcd_policy.load.bytes).text, bytes_text(gcd_policy.pool).text);
    return ep_buffer_take_string(&text);
}

const char *gcd_word_caveat(const gcd_leaks *leaks)
{
    if (leaks->dump_count == 1)
        return "One dump shows what is large, not what grows. Give three, taken under load.";
    return leaks->dump_count == 2 ? "Two dumps cannot tell a leak from a cache that is filling. A third can."
                                  : NULL;
}
