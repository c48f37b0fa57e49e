/* score GCDUMP FOLDER NAMES ANSWERS...
 * Runs `gcdump leaks` on each series FOLDER/METHOD/NAME whose METHOD/NAME matches the regular expression
 * NAMES, and sets its verdicts against the answers. The exit status is 1 if a target is missed, and 2 if
 * nothing could be scored. docs/scorecard.md gives the method. */
#include <glob.h>
#include <jansson.h>
#include <limits.h>
#include <regex.h>
#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SHORTEST_WINDOW = 3,
    LONGEST_WINDOW = 8,
    WINDOWS_PER_RUN = 20,
    LAST_DUMP = 99,
    MAX_SECTIONS = 16,
};

typedef enum method {
    BY_MEMORY,
    BY_EVENTS,
    METHOD_COUNT
} method;
static const char *const method_names[] = {"memory", "events"};

typedef struct share {
    int count, of;
} share;

typedef struct tally {
    share right, wrong_advice, spurious, cause, version;
    share sampled_right, sampled_spurious;
    share sampled_site, own_site, any_site, wrong_finding; /* The middle two are without sampling. */
    share alarms, undecidable, false_cause;                /* Of healthy windows. */
} tally;

typedef struct section {
    char name[64];
    tally by[METHOD_COUNT];
} section;

/* One file of answers, and one method. */
typedef struct scoring {
    const char *gcdump, *folder, *names;
    const char *answers_path;
    const json_t *answers;
    method method;
    tally *tally;
} scoring;

typedef struct series {
    char name[128];   /* METHOD/NAME */
    int first, count; /* Dumps are numbered from 1. */
    bool with_sampled;
} series;

static _Noreturn void give_up(const char *what, const char *subject)
{
    (void)fprintf(stderr, "score: %s: %s\n", what, subject);
    exit(2);
}

static bool count(share *figure, bool holds)
{
    figure->count += holds;
    figure->of++;
    return holds;
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static const char *text_at(const json_t *object, const char *key)
{
    return text_of(json_object_get(object, key));
}

/* An empty pattern matches nothing. */
static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (!*pattern)
        return false;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        give_up("not a regular expression", pattern);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* The dump with samples follows the series' last. */
static char *dump_path(const scoring *run, const series *series, int index, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/%s/%s%d.gcdump", run->folder, series->name,
                   series->with_sampled && index == series->count ? "sampled/" : "", series->first + index);
    return path;
}

static series find_series(const scoring *run, const json_t *answer, const char *suffix)
{
    series found = {.first = 1};
    (void)snprintf(found.name, sizeof found.name, "%s/%s%s", method_names[run->method],
                   text_at(answer, "name"), suffix);
    char path[PATH_MAX];
    while (found.count < LAST_DUMP && matches(found.name, run->names) &&
           access(dump_path(run, &found, found.count, path), R_OK) == 0)
        found.count++;
    return found;
}

static json_t *verdict_on(const scoring *run, const series *series)
{
    static char paths[LAST_DUMP + 1][PATH_MAX];
    const char *words[LAST_DUMP + 5] = {run->gcdump, "leaks", "--format=json"};
    for (int i = 0; i < series->count + series->with_sampled; i++)
        words[3 + i] = dump_path(run, series, i, paths[i]);
    FILE *out = tmpfile();
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int status = 0;
    if (!out || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO) != 0 ||
        posix_spawnp(&pid, words[0], &actions, NULL, (char *const *)words, environ) != 0 ||
        waitpid(pid, &status, 0) != pid || status != 0)
        give_up("gcdump leaks failed on", series->name);
    posix_spawn_file_actions_destroy(&actions);
    json_t *verdict = fseek(out, 0, SEEK_SET) == 0 ? json_loadf(out, 0, NULL) : NULL;
    if (fclose(out) != 0 || !json_is_array(json_object_get(verdict, "suspects")))
        give_up("gcdump leaks gave no list of suspects for", series->name);
    return verdict;
}

static const json_t *first_in(const json_t *object, const char *key)
{
    return json_array_get(json_object_get(object, key), 0);
}

static bool is_the_leak(const json_t *suspect, const json_t *answer)
{
    const char *wanted = text_at(answer, "suspect");
    return matches(text_at(suspect, "type"), wanted) || matches(text_at(suspect, "heading"), wanted);
}

/* The answer gives a class and perhaps a field. The events alone name one or the other. */
static bool has_right_holder(const scoring *run, const json_t *suspect, const json_t *answer)
{
    char holder[2048];
    (void)snprintf(holder, sizeof holder, "%s %s", text_at(suspect, "holder"), text_at(suspect, "held_by"));
    const json_t *field = json_array_get(json_object_get(answer, "holder"), 1);
    bool has_class = matches(holder, text_of(first_in(answer, "holder")));
    bool has_field = matches(holder, text_of(field));
    return run->method == BY_EVENTS ? has_class || has_field : has_class && (has_field || !field);
}

/* No advice is not wrong advice. */
static bool has_wrong_advice(const json_t *suspect, const json_t *answer)
{
    const char *advice = text_at(suspect, "advice");
    const json_t *patterns = json_object_get(answer, "patterns");
    bool is_allowed = false;
    for (size_t i = 0; i < json_array_size(patterns); i++)
        is_allowed |= json_equal(json_array_get(patterns, i), json_object_get(suspect, "pattern"));
    return *advice && (!is_allowed || matches(advice, text_at(answer, "wrong_advice")));
}

static bool line_ends_with(const char *path, json_int_t number, const char *end)
{
    FILE *source = fopen(path, "re");
    char line[1024];
    while (source && number > 0 && fgets(line, sizeof line, source))
        number--;
    if (source)
        (void)fclose(source);
    return source && number == 0 && strstr(line, end);
}

/* The sources lie beside the answers, or one folder below. */
static bool is_marked(const scoring *run, const json_t *site, const json_t *answer)
{
    json_int_t line = json_integer_value(json_object_get(site, "line"));
    if (line <= 0)
        return false;
    char pattern[PATH_MAX], mark[128];
    int folder_size = (int)(basename(run->answers_path) - run->answers_path);
    (void)snprintf(pattern, sizeof pattern, "%.*s{.,*}/%s", folder_size, run->answers_path,
                   basename(text_at(site, "file")));
    (void)snprintf(mark, sizeof mark, "// leak: %s\n", text_at(answer, "name"));
    glob_t sources = {0};
    bool found = false;
    (void)glob(pattern, GLOB_BRACE, NULL, &sources);
    for (size_t i = 0; i < sources.gl_pathc; i++)
        found |= line_ends_with(sources.gl_pathv[i], line, mark);
    globfree(&sources);
    return found;
}

/* Whether the first suspect's first site is the line to change. */
static bool score_sites(const scoring *run, const series *series, const json_t *verdict, const json_t *answer)
{
    const json_t *suspect = first_in(verdict, "suspects"), *sites = json_object_get(suspect, "sites");
    const char *how = series->with_sampled ? "with sampling" : "without sampling";
    bool is_first_right = false, has_wrong_finding = false;
    if (json_array_size(sites) == 0)
        printf("    %s: no site\n", how);
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        bool is_right = is_marked(run, site, answer);
        bool is_finding = json_is_true(json_object_get(site, "finding"));
        is_first_right |= i == 0 && is_right;
        has_wrong_finding |= is_finding && !is_right;
        if (!is_right && (i == 0 || is_finding))
            printf("    %s: %s %s:%lld %s\n", how, is_finding ? "WRONG FINDING" : "wrong candidate",
                   text_at(site, "file"), json_integer_value(json_object_get(site, "line")),
                   text_at(site, "method"));
    }
    count(&run->tally->wrong_finding, has_wrong_finding);
    return is_first_right;
}

/* One more dump must neither lose the leak nor split it. */
static void score_sampled_suspects(const scoring *run, const json_t *verdict, const json_t *answer)
{
    const json_t *first = first_in(verdict, "suspects");
    bool is_found = first && is_the_leak(first, answer);
    size_t spurious = json_array_size(json_object_get(verdict, "suspects")) - is_found;
    if (!count(&run->tally->sampled_right, is_found && has_right_holder(run, first, answer)))
        puts("    with sampling: not the right suspect and holder");
    if (count(&run->tally->sampled_spurious, spurious > 0))
        printf("    with sampling: spurious %zu\n", spurious);
}

static void score_code(const scoring *run, series *series, const json_t *verdict, const json_t *answer)
{
    bool is_right = count(&run->tally->any_site, score_sites(run, series, verdict, answer));
    if (json_is_true(json_object_get(answer, "own_structure")))
        count(&run->tally->own_site, is_right);
    char path[PATH_MAX];
    series->with_sampled = true;
    if (access(dump_path(run, series, series->count, path), R_OK) != 0)
        return;
    json_t *sampled = verdict_on(run, series);
    score_sampled_suspects(run, sampled, answer);
    count(&run->tally->sampled_site, score_sites(run, series, sampled, answer));
    json_decref(sampled);
}

/* An answer's cause is one for both methods, or one for each. */
static bool score_cause(const scoring *run, const json_t *verdict, const json_t *answer)
{
    const json_t *wanted = json_object_get(answer, "cause");
    if (json_is_array(wanted))
        wanted = json_array_get(wanted, run->method);
    return !wanted || count(&run->tally->cause, matches(text_at(verdict, "cause"), text_of(wanted)));
}

static void score_version(const scoring *run, const json_t *suspect, const json_t *answer)
{
    const char *version = text_at(answer, "version");
    char *all = json_dumps(suspect, 0);
    if (*version && !count(&run->tally->version, all && strstr(all, version)))
        printf("    it does not name the version %s\n", version);
    free(all);
}

static void score_leak(const scoring *run, series *series, const json_t *answer)
{
    json_t *verdict = verdict_on(run, series);
    const json_t *suspects = json_object_get(verdict, "suspects"), *first = json_array_get(suspects, 0);
    bool has_objects = *text_at(answer, "suspect"), is_found = first && is_the_leak(first, answer);
    const char *miss = NULL;
    if (!score_cause(run, verdict, answer))
        miss = "CAUSE";
    else if (has_objects && !is_found)
        miss = "SUSPECT";
    else if (has_objects && !has_right_holder(run, first, answer))
        miss = "HOLDER";
    bool has_wrong = false;
    for (size_t i = 0; i < json_array_size(suspects); i++)
        has_wrong |= has_wrong_advice(json_array_get(suspects, i), answer);
    size_t spurious = json_array_size(suspects) - is_found;
    count(&run->tally->right, !miss);
    count(&run->tally->wrong_advice, has_wrong);
    count(&run->tally->spurious, spurious > 0);
    const char *advice = *text_at(first, "advice") ? "right" : "none";
    printf("%-24s %-7s advice %-5s spurious %zu  %.50s | %.70s | %s\n", series->name, miss ? miss : "right",
           has_wrong ? "WRONG" : advice, spurious, first ? text_at(first, "type") : "(no suspect)",
           text_at(first, "holder"), text_at(verdict, "cause"));
    score_version(run, first, answer);
    if (has_objects && run->method == BY_MEMORY)
        score_code(run, series, verdict, answer);
    json_decref(verdict);
}

static bool is_undecidable(const scoring *run, const json_t *suspect)
{
    const json_t *caches = json_object_get(run->answers, "undecidable");
    bool is_listed = false;
    for (size_t i = 0; i < json_array_size(caches); i++)
        is_listed |= has_right_holder(run, suspect, json_array_get(caches, i));
    return is_listed && strcmp(text_at(suspect, "confidence"), "high") != 0;
}

static void score_window(const scoring *run, const series *window)
{
    json_t *verdict = verdict_on(run, window);
    const json_t *suspects = json_object_get(verdict, "suspects");
    int last = window->first + window->count - 1;
    bool has_alarm = false;
    for (size_t i = 0; i < json_array_size(suspects); i++) {
        const json_t *suspect = json_array_get(suspects, i);
        if (is_undecidable(run, suspect))
            continue;
        has_alarm = true;
        printf("%s, dumps %d to %d: ALARM, %s confidence: %.50s | %.70s\n", window->name, window->first, last,
               text_at(suspect, "confidence"), text_at(suspect, "type"), text_at(suspect, "holder"));
    }
    count(&run->tally->alarms, has_alarm);
    /* While such a cache fills, the live heap does grow. */
    bool is_filling = count(&run->tally->undecidable, !has_alarm && json_array_size(suspects) > 0);
    const char *cause = text_at(verdict, "cause");
    if (count(&run->tally->false_cause, *cause && !(is_filling && strcmp(cause, "live_heap") == 0)))
        printf("%s, dumps %d to %d: CAUSE %s\n", window->name, window->first, last, cause);
    json_decref(verdict);
}

/* Each length in turn, with its starts spread over the run. */
static void score_healthy_run(const scoring *run, series whole)
{
    const int lengths = LONGEST_WINDOW - SHORTEST_WINDOW + 1;
    const int last_turn = (WINDOWS_PER_RUN - 1) / lengths;
    for (int i = 0; i < WINDOWS_PER_RUN; i++) {
        series window = whole;
        int turn = i / lengths;
        window.count = SHORTEST_WINDOW + i % lengths;
        int spare = whole.count - window.count;
        window.first += spare >= last_turn ? turn * spare / last_turn : turn;
        if (turn <= spare)
            score_window(run, &window);
    }
}

static void score_answers(const scoring *run)
{
    const json_t *leaks = json_object_get(run->answers, "leaks");
    for (size_t i = 0; i < json_array_size(leaks); i++) {
        const json_t *answer = json_array_get(leaks, i);
        series leaking = find_series(run, answer, "");
        if (leaking.count > 0)
            score_leak(run, &leaking, answer);
        score_healthy_run(run, find_series(run, answer, "-fixed"));
    }
    const json_t *healthy = json_object_get(run->answers, "healthy");
    for (size_t i = 0; i < json_array_size(healthy); i++)
        score_healthy_run(run, find_series(run, json_array_get(healthy, i), ""));
}

static section *find_section(section sections[MAX_SECTIONS], const char *name)
{
    for (section *found = sections; found < sections + MAX_SECTIONS; found++) {
        if (!*found->name)
            (void)snprintf(found->name, sizeof found->name, "%s", name);
        if (strcmp(found->name, name) == 0)
            return found;
    }
    give_up("no room for the section", name);
}

/* A figure's target holds for the whole scorecard, by each method. */
static bool print_figures(const section sections[MAX_SECTIONS], method method, int *scored)
{
    static const struct {
        const char *caption;
        size_t offset;
        int least_percent, most_percent;
    } figures[] = {
        {"right suspect and holder", offsetof(tally, right), 95, 100},
        {"wrong advice", offsetof(tally, wrong_advice), 0, 0},
        {"with a spurious suspect", offsetof(tally, spurious), 0, 100},
        {"right suspect and holder, with the sampled dump", offsetof(tally, sampled_right), 95, 100},
        {"with a spurious suspect, with the sampled dump", offsetof(tally, sampled_spurious), 0, 100},
        {"right cause", offsetof(tally, cause), 100, 100},
        {"the leaking library's version named", offsetof(tally, version), 0, 100},
        {"right line, with sampling", offsetof(tally, sampled_site), 90, 100},
        {"right line, without", offsetof(tally, any_site), 0, 100},
        {"right line, without, in own structures", offsetof(tally, own_site), 80, 100},
        {"a wrong line stated as a finding", offsetof(tally, wrong_finding), 0, 0},
        {"healthy windows with an alarm", offsetof(tally, alarms), 0, 0},
        {"healthy windows with an undecidable cache", offsetof(tally, undecidable), 0, 100},
        {"healthy windows with a cause", offsetof(tally, false_cause), 0, 0},
    };
    bool are_met = true;
    printf("\nBy %s:\n", method_names[method]);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        share all = {0};
        for (const section *part = sections; part < sections + MAX_SECTIONS; part++) {
            const share *figure = (const share *)((const char *)&part->by[method] + figures[i].offset);
            if (figure->of > 0 && all.of == 0)
                printf("  %s:", figures[i].caption);
            if (figure->of > 0)
                printf(" %s %d of %d;", part->name, figure->count, figure->of);
            all = (share){all.count + figure->count, all.of + figure->of};
        }
        bool is_met = all.count * 100 >= all.of * figures[i].least_percent &&
                      all.count * 100 <= all.of * figures[i].most_percent;
        if (all.of > 0)
            printf(" in all %d of %d%s\n", all.count, all.of, is_met ? "" : ", A MISS");
        are_met &= is_met;
        *scored += all.of;
    }
    return are_met;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        give_up("usage", "score GCDUMP FOLDER NAMES ANSWERS...");
    static section sections[MAX_SECTIONS];
    for (int i = 4; i < argc; i++) {
        json_error_t error;
        json_t *answers = json_load_file(argv[i], 0, &error);
        if (!answers)
            give_up(argv[i], error.text);
        section *part = find_section(sections, text_at(answers, "section"));
        for (method by = 0; by < METHOD_COUNT; by++)
            score_answers(&(scoring){argv[1], argv[2], argv[3], argv[i], answers, by, &part->by[by]});
        json_decref(answers);
    }
    int scored = 0;
    bool are_met = print_figures(sections, BY_MEMORY, &scored);
    are_met &= print_figures(sections, BY_EVENTS, &scored);
    if (scored == 0)
        give_up("no series in", argv[2]);
    puts(are_met ? "The targets are met." : "A target is missed.");
    return !are_met;
}
