/* Makes one finding of those that several processes share, and words the verdict on them all. */
#include <stdlib.h>

#include "gcdump/analysis/fleet/internal.h"
#include "gcdump/base/units.h"

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double gcd_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return count == 0 ? 0 : (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Takes from a copy of a finding's example all that would read as a series. */
static void restate_as_peer(gcd_suspect *copy)
{
    static char reason[] = "older processes hold more, though none was seen to grow";
    copy->counts += copy->dump_count - 1;
    copy->sizes += copy->dump_count - 1;
    copy->dump_count = 1;
    copy->growth = copy->native_growth = 0;
    copy->confidence = GCD_CONFIDENCE_MEDIUM;
    copy->reason = reason;
}

#define NAMED_PROCESSES 3
#define CONFIDENCE_FACTOR 4 /* A suspect with less evidence must be so many times larger to come first. */

const char *gcd_evidence_name(const gcd_fleet_finding *finding)
{
    static const char *const names[] = {"growth", "age", "bounded", "outlier", "version", "none"};
    return names[finding->evidence];
}

gcd_fleet_finding *gcd_add_finding(gcd_study *study, gcd_fleet_finding finding)
{
    gcd_fleet *fleet = study->fleet;
    if (!ep_array_reserve(&fleet->findings, &fleet->finding_capacity, fleet->finding_count + 1,
                          sizeof finding))
        return NULL;
    fleet->findings[fleet->finding_count] = finding;
    return &fleet->findings[fleet->finding_count++];
}

bool gcd_add_sighting(gcd_study *study, gcd_sighting sighting)
{
    if (!ep_array_reserve(&study->sightings, &study->sighting_capacity, study->sighting_count + 1,
                          sizeof sighting))
        return false;
    study->sightings[study->sighting_count++] = sighting;
    return true;
}

static uint64_t key_of(const gcd_suspect *suspect, gcd_evidence evidence)
{
    return suspect->identity + evidence;
}

static bool merge_list(gcd_study *study, size_t index, const gcd_suspect *list, size_t count,
                       gcd_evidence evidence)
{
    gcd_fleet *fleet = study->fleet;
    gcd_fleet_process *process = &fleet->processes[index];
    size_t first_sighting = study->sighting_count;
    for (const gcd_suspect *suspect = list; suspect < list + count; suspect++) {
        const uint64_t *number =
            ep_id_map_add(&study->finding_by_key, key_of(suspect, evidence), fleet->finding_count);
        if (!number)
            return false;
        if (*number == fleet->finding_count) {
            process->is_borrowed = true;
            if (!gcd_add_finding(
                    study, (gcd_fleet_finding){.example = suspect, .process = index, .evidence = evidence}))
                return false;
        }
        /* Two findings of one process may have one identity. It counts once. */
        size_t at = first_sighting;
        while (at < study->sighting_count && study->sightings[at].finding != *number)
            at++;
        if (at == study->sighting_count) {
            fleet->findings[*number].process_count++;
            if (!gcd_add_sighting(study, (gcd_sighting){.finding = *number, .process = index, .grows = true}))
                return false;
        }
        int64_t growth = suspect->growth + suspect->native_growth;
        fleet->findings[*number].growth += (double)growth;
        study->sightings[at].bytes += suspect->retained + suspect->native_bytes;
        study->sightings[at].per_hour += gcd_per_hour(growth, process->pace.span_ms);
    }
    return true;
}

bool gcd_merge_process(gcd_study *study, size_t process)
{
    const gcd_leaks *leaks = &study->fleet->processes[process].found.leaks;
    return merge_list(study, process, leaks->suspects, leaks->suspect_count, GCD_SEEN_GROWING) &&
           merge_list(study, process, leaks->bounded, leaks->bounded_count, GCD_SEEN_BOUNDED);
}

/* So that the figures of a finding are of the same process as those of the memory, wherever they can be. */
static void prefer_lead(const gcd_study *study, const gcd_suspect *list, size_t count, gcd_evidence evidence)
{
    gcd_fleet *fleet = study->fleet;
    for (size_t i = count; i-- > 0;) {
        const uint64_t *number = ep_id_map_find(&study->finding_by_key, key_of(&list[i], evidence));
        if (number) {
            fleet->findings[*number].example = &list[i];
            fleet->findings[*number].process = (size_t)(fleet->lead - fleet->processes);
        }
    }
}

#define ANY_VERSION SIZE_MAX

static gcd_version_share share_of(const gcd_study *study, size_t finding, size_t version)
{
    gcd_version_share share = {0};
    for (int of_rate = 0; of_rate <= 1; of_rate++) {
        size_t count = 0;
        for (const gcd_sighting *seen = study->sightings; seen < study->sightings + study->sighting_count;
             seen++) {
            if (seen->finding != finding ||
                (version != ANY_VERSION && study->fleet->processes[seen->process].version != version))
                continue;
            share.process_count += of_rate && seen->grows;
            if (!of_rate || seen->per_hour != 0)
                study->scratch[count++] = of_rate ? seen->per_hour : (double)seen->bytes;
        }
        if (of_rate)
            share.per_hour = gcd_median(study->scratch, count);
        else
            share.bytes = gcd_whole_amount(gcd_median(study->scratch, count));
    }
    return share;
}

static void put_spread(ep_buffer *out, size_t count, size_t total, double per_hour)
{
    ep_buffer_printf(out, "in %zu of %zu %s", count, total, total == 1 ? "process" : "processes");
    if (per_hour >= 1)
        ep_buffer_printf(out, ", about %s", gcd_rate_text(per_hour).text);
}

static bool word_spread(const gcd_study *study, size_t number)
{
    const gcd_fleet *fleet = study->fleet;
    gcd_fleet_finding *finding = &fleet->findings[number];
    finding->per_hour = share_of(study, number, ANY_VERSION).per_hour;
    ep_buffer text = {0};
    put_spread(&text, finding->process_count, fleet->judged_count, finding->per_hour);
    const char *joint = ": ";
    for (size_t i = 0; i < study->sighting_count && finding->process_count <= NAMED_PROCESSES; i++) {
        if (study->sightings[i].finding == number) {
            ep_buffer_printf(&text, "%s%s", joint, fleet->processes[study->sightings[i].process].name);
            joint = ", ";
        }
    }
    if (finding->process_count > 1)
        ep_buffer_printf(&text, "; the other figures are of %s", fleet->processes[finding->process].name);
    return (finding->spread = ep_buffer_take_string(&text)) != NULL;
}

static bool complete_finding(const gcd_study *study, size_t number)
{
    gcd_fleet_finding *finding = &study->fleet->findings[number];
    if (!(finding->versions = calloc(study->fleet->version_count, sizeof *finding->versions)))
        return false;
    for (size_t version = 0; version < study->fleet->version_count; version++)
        finding->versions[version] = share_of(study, number, version);
    return finding->spread || word_spread(study, number);
}

static double weight_of(const gcd_fleet_finding *finding)
{
    bool is_sure =
        finding->evidence == GCD_SEEN_GROWING && finding->example->confidence == GCD_CONFIDENCE_HIGH;
    return finding->growth * (is_sure ? CONFIDENCE_FACTOR : 1);
}

static int by_rank(const void *left, const void *right)
{
    const gcd_fleet_finding *a = left, *b = right;
    if (gcd_is_difference(a) != gcd_is_difference(b))
        return gcd_is_difference(a) ? 1 : -1;
    if (a->evidence != b->evidence)
        return a->evidence < b->evidence ? -1 : 1;
    if (weight_of(a) != weight_of(b))
        return weight_of(a) > weight_of(b) ? -1 : 1;
    return strcmp(gcd_finding_title(a), gcd_finding_title(b));
}

static bool list_findings(gcd_fleet *fleet)
{
    gcd_leaks *leaks = &fleet->leaks;
    if (!(fleet->copies = calloc(fleet->finding_count + 1, sizeof *fleet->copies)))
        return false;
    leaks->suspect_count = leaks->bounded_count = 0;
    for (size_t i = 0; i < fleet->finding_count && !gcd_is_difference(&fleet->findings[i]); i++) {
        const gcd_fleet_finding *finding = &fleet->findings[i];
        gcd_suspect *copy = &fleet->copies[i];
        *copy = *finding->example;
        copy->processes = finding->process_count;
        copy->spread = finding->spread;
        copy->growth_per_hour = finding->per_hour;
        if (finding->evidence == GCD_SEEN_WITH_AGE)
            restate_as_peer(copy);
        ++*(finding->evidence == GCD_SEEN_BOUNDED ? &leaks->bounded_count : &leaks->suspect_count);
    }
    leaks->suspects = fleet->copies;
    leaks->bounded = fleet->copies + leaks->suspect_count;
    leaks->suspect_of_type_path = NULL;
    static char peer_limits[] = "A difference between processes counts from 1 MB.";
    if (fleet->judged_count == 0) {
        leaks->dump_count = 1;
        leaks->limits = peer_limits;
    }
    leaks->largest_count = leaks->suspect_count > 0 ? 0 : leaks->largest_count;
    return true;
}

static bool has_cause(const gcd_fleet_process *process, const char *cause)
{
    return process->pace.cause && strcmp(process->pace.cause_what, cause) == 0;
}

/* A clause for each cause, beginning with the lead's. */
static void put_cause(ep_buffer *out, const gcd_study *study, const gcd_pace *pace)
{
    size_t count = 0, timed = 0;
    for (size_t i = 0; i < study->fleet->count; i++) {
        const gcd_fleet_process *process = &study->fleet->processes[i];
        count += has_cause(process, pace->cause_what);
        if (has_cause(process, pace->cause_what) && process->pace.span_ms > 0)
            study->scratch[timed++] = gcd_per_hour((int64_t)process->pace.cause_bytes, process->pace.span_ms);
    }
    ep_buffer_printf(out, "%sThe growth is in %s: ", out->size ? " " : "", pace->cause_what);
    put_spread(out, count, study->fleet->judged_count, gcd_median(study->scratch, timed));
    ep_buffer_u8(out, '.');
}

static bool word_causes(const gcd_study *study)
{
    gcd_fleet *fleet = study->fleet;
    ep_buffer text = {0};
    if (fleet->lead->pace.cause)
        put_cause(&text, study, &fleet->lead->pace);
    for (const gcd_fleet_process *process = fleet->processes; process < fleet->processes + fleet->count;
         process++) {
        if (!process->pace.cause || has_cause(fleet->lead, process->pace.cause_what))
            continue;
        const gcd_fleet_process *first = fleet->processes;
        while (!has_cause(first, process->pace.cause_what))
            first++;
        if (first == process)
            put_cause(&text, study, &process->pace);
    }
    return (text.size == 0 && !text.failed) || (fleet->cause = ep_buffer_take_string(&text));
}

static size_t count_findings(const gcd_fleet *fleet, gcd_evidence evidence)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet->finding_count; i++)
        count += fleet->findings[i].evidence == evidence;
    return count;
}

static void put_series_verdict(ep_buffer *out, const gcd_fleet *fleet)
{
    size_t suspects = count_findings(fleet, GCD_SEEN_GROWING), affected = 0;
    for (size_t i = 0; i < fleet->count; i++)
        affected += fleet->processes[i].suspect_count > 0;
    if (suspects > 0)
        ep_buffer_printf(out, "%zu %s, in %zu of %zu", suspects, suspects == 1 ? "suspect" : "suspects",
                         affected, fleet->judged_count);
    else
        ep_buffer_printf(out, "No suspects in %zu", fleet->judged_count);
    ep_buffer_string(out, fleet->judged_count == 1 ? " process, judged by itself."
                                                   : " processes, each judged by itself.");
}

static void put_peer_verdict(ep_buffer *out, const gcd_study *study)
{
    const gcd_fleet *fleet = study->fleet;
    size_t peers = fleet->count - fleet->judged_count, with_age = count_findings(fleet, GCD_SEEN_WITH_AGE);
    size_t apart = count_findings(fleet, GCD_SEEN_IN_OUTLIER) + count_findings(fleet, GCD_SEEN_IN_VERSION);
    if (peers == 1) {
        ep_buffer_string(out, " Another has only one dump, which cannot show growth.");
        return;
    }
    ep_buffer_printf(out, "%sOne dump each of %zu%s processes cannot show growth", out->size ? " " : "",
                     peers, out->size ? " more" : "");
    if (with_age > 0)
        ep_buffer_printf(out, ", but %zu %s the processes' age.", with_age,
                         with_age == 1 ? "size follows" : "sizes follow");
    else if (study->has_tested_age)
        ep_buffer_string(out, ", and no holder's size follows the processes' age.");
    else
        ep_buffer_printf(out,
                         ", and their ages tell nothing: that takes %d of one version, of known and "
                         "clearly different ages.",
                         GCD_FEWEST_AGES);
    if (apart > 0)
        ep_buffer_string(out, " Some differ from the rest, which need not be a leak.");
    else if (with_age == 0)
        ep_buffer_string(out, " None stands out, so there is no evidence for a leak or against one.");
    ep_buffer_printf(out, " To settle it, take three dumps of one process%s.",
                     with_age ? "" : ", some minutes apart");
}

bool gcd_conclude(gcd_study *study)
{
    gcd_fleet *fleet = study->fleet;
    const gcd_leaks *own = &fleet->lead->found.leaks;
    prefer_lead(study, own->suspects, own->suspect_count, GCD_SEEN_GROWING);
    prefer_lead(study, own->bounded, own->bounded_count, GCD_SEEN_BOUNDED);
    for (size_t i = 0; i < fleet->finding_count; i++)
        if (!complete_finding(study, i))
            return false;
    if (fleet->finding_count > 0)
        qsort(fleet->findings, fleet->finding_count, sizeof *fleet->findings, by_rank);
    ep_buffer verdict = {0};
    if (fleet->judged_count > 0)
        put_series_verdict(&verdict, fleet);
    if (fleet->judged_count < fleet->count)
        put_peer_verdict(&verdict, study);
    fleet->leaks.verdict = fleet->verdict = ep_buffer_take_string(&verdict);
    return fleet->verdict && list_findings(fleet) && word_causes(study);
}
