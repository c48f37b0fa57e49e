/* score GCDUMP ANSWERS FOLDER
 * Runs `gcdump leaks` on the series in FOLDER, and sets its verdicts against the answers. The exit status
 * is 1 if a target is missed, and 2 if nothing could be scored. docs/scorecard.md gives the method. */
#include <jansson.h>
#include <limits.h>
#include <regex.h>
#include <spawn.h>
#include <stdbool.h>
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
};

typedef struct series {
    const char *gcdump, *folder, *name;
    int first, count; /* Dumps are numbered from 1. */
} series;

typedef struct leak_score {
    int leaks, right, wrong_advice, spurious, names_code;
} leak_score;

typedef struct healthy_score {
    int windows, alarms, growing_rows;
} healthy_score;

static _Noreturn void give_up(const char *what, const char *subject)
{
    (void)fprintf(stderr, "score: %s: %s\n", what, subject);
    exit(2);
}

static char *dump_path(const series *series, int number, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/%s/%d.gcdump", series->folder, series->name, number);
    return path;
}

static series find_series(const char *gcdump, const char *folder, const char *name)
{
    series found = {gcdump, folder, name, .first = 1};
    char path[PATH_MAX];
    while (found.count < LAST_DUMP && access(dump_path(&found, found.count + 1, path), R_OK) == 0)
        found.count++;
    return found;
}

/* The caller frees the output. */
static char *run_leaks(const series *series, const char *flag)
{
    static char paths[LAST_DUMP][PATH_MAX];
    const char *words[LAST_DUMP + 4] = {series->gcdump, "leaks", flag};
    for (int i = 0; i < series->count; i++)
        words[3 + i] = dump_path(series, series->first + i, paths[i]);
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
    char *text = NULL;
    size_t capacity = 0;
    if (fseek(out, 0, SEEK_SET) != 0 || getdelim(&text, &capacity, '\0', out) < 0 || fclose(out) != 0)
        give_up("gcdump leaks printed nothing for", series->name);
    return text;
}

static json_t *verdict_on(const series *series)
{
    char *text = run_leaks(series, "--format=json");
    json_t *verdict = json_loads(text, 0, NULL);
    free(text);
    if (!json_is_array(json_object_get(verdict, "suspects")))
        give_up("gcdump leaks gave no list of suspects for", series->name);
    return verdict;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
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

static bool is_growing(const json_t *verdict, const char *row_name)
{
    const json_t *rows = json_object_get(verdict, "process");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(text_at(json_array_get(rows, i), "name"), row_name) == 0)
            return json_is_true(json_object_get(json_array_get(rows, i), "growing"));
    return false;
}

static bool is_the_leak(const json_t *suspect, const json_t *answer)
{
    const char *wanted = text_at(answer, "suspect");
    return matches(text_at(suspect, "type"), wanted) || matches(text_at(suspect, "holder"), wanted);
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

/* Goes by what a user reads: the first suspect's paragraph. */
static bool names_code(const series *series, const json_t *answer)
{
    char *text = run_leaks(series, "--wide");
    char *paragraph = strstr(text, "\n1. ");
    char *end = paragraph ? strstr(paragraph, "\n\n") : NULL;
    if (end)
        *end = '\0';
    bool found = paragraph && matches(paragraph, text_at(answer, "code"));
    free(text);
    return found;
}

static void score_leak(const series *series, const json_t *answer, leak_score *score)
{
    json_t *verdict = verdict_on(series);
    const json_t *suspects = json_object_get(verdict, "suspects");
    const json_t *first = json_array_get(suspects, 0);
    bool has_objects = *text_at(answer, "suspect");
    bool is_found = first && is_the_leak(first, answer);
    bool right = (has_objects ? is_found : !first) &&
                 (!json_is_true(json_object_get(answer, "native")) || is_growing(verdict, "outside_gc"));
    bool wrong_advice = first && has_wrong_advice(first, answer);
    size_t spurious = json_array_size(suspects) - is_found;
    bool has_code = is_found && names_code(series, answer);
    printf("%-14s %-6s %-7s %8zu  %-4s  %-26s %.50s\n", series->name, right ? "right" : "WRONG",
           wrong_advice                ? "WRONG"
           : *text_at(first, "advice") ? "right"
                                       : "none",
           spurious, has_code ? "yes" : "NO", text_at(first, "pattern"),
           first ? text_at(first, "type") : "(no suspect)");
    score->leaks++;
    score->right += right;
    score->wrong_advice += wrong_advice;
    score->spurious += spurious > 0;
    score->names_code += has_code;
    json_decref(verdict);
}

static leak_score score_leaks(const char *gcdump, const char *folder, const json_t *answers, const char *set)
{
    leak_score score = {0};
    const json_t *leaks = json_object_get(answers, set);
    for (size_t i = 0; i < json_array_size(leaks); i++) {
        const json_t *answer = json_array_get(leaks, i);
        series series = find_series(gcdump, folder, text_at(answer, "name"));
        if (series.count > 0 && score.leaks == 0)
            printf("%-14s First  Advice  Spurious  Code  %-26s Type\n", set, "Pattern");
        if (series.count > 0)
            score_leak(&series, answer, &score);
    }
    if (score.leaks > 0)
        printf("%s: %d of %zu recorded; right first suspect %d, wrong advice %d, with spurious suspects %d, "
               "code named %d\n\n",
               set, score.leaks, json_array_size(leaks), score.right, score.wrong_advice, score.spurious,
               score.names_code);
    return score;
}

static void score_window(const series *window, healthy_score *score)
{
    static const char *const rows[] = {"outside_gc", "threads", "assemblies", "load_contexts", "gc_handles"};
    json_t *verdict = verdict_on(window);
    const json_t *first = json_array_get(json_object_get(verdict, "suspects"), 0);
    int last = window->first + window->count - 1;
    if (first)
        printf("%s, dumps %d to %d: ALARM %.70s\n", window->name, window->first, last,
               text_at(first, "type"));
    bool grows = false;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        if (!is_growing(verdict, rows[i]))
            continue;
        printf("%s, dumps %d to %d: %s is marked as growing\n", window->name, window->first, last, rows[i]);
        grows = true;
    }
    score->windows++;
    score->alarms += first != NULL;
    score->growing_rows += grows;
    json_decref(verdict);
}

/* Each length in turn, with its starts spread over the run. */
static void score_healthy_run(const series *run, healthy_score *score)
{
    const int lengths = LONGEST_WINDOW - SHORTEST_WINDOW + 1;
    const int last_turn = (WINDOWS_PER_RUN - 1) / lengths;
    for (int i = 0; i < WINDOWS_PER_RUN; i++) {
        series window = *run;
        int turn = i / lengths;
        window.count = SHORTEST_WINDOW + i % lengths;
        int spare = run->count - window.count;
        window.first += spare >= last_turn ? turn * spare / last_turn : turn;
        if (turn <= spare)
            score_window(&window, score);
    }
}

static healthy_score score_healthy_runs(const char *gcdump, const char *folder)
{
    healthy_score score = {0};
    for (int number = 1; number < 10; number++) {
        char name[32];
        (void)snprintf(name, sizeof name, "healthy-%d", number);
        series run = find_series(gcdump, folder, name);
        score_healthy_run(&run, &score);
    }
    if (score.windows > 0)
        printf("healthy: %d windows; alarms %d, with a figure of the process marked as growing %d\n",
               score.windows, score.alarms, score.growing_rows);
    return score;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        give_up("usage", "score GCDUMP ANSWERS FOLDER");
    json_error_t error;
    json_t *answers = json_load_file(argv[2], 0, &error);
    if (!answers)
        give_up(argv[2], error.text);
    leak_score tuned = score_leaks(argv[1], argv[3], answers, "leaks");
    leak_score held_out = score_leaks(argv[1], argv[3], answers, "held_out");
    healthy_score healthy = score_healthy_runs(argv[1], argv[3]);
    json_decref(answers);
    if (tuned.leaks + held_out.leaks + healthy.windows == 0)
        give_up("no series in", argv[3]);
    bool met = tuned.right * 100 >= tuned.leaks * 95 && tuned.wrong_advice == 0 &&
               healthy.alarms * 100 <= healthy.windows;
    puts(met ? "The targets are met." : "A target is missed.");
    return !met;
}
