/* A complete host: a toy runtime with a pool of cells, made visible to gcdump and dotnet-gcdump.
 *
 *     cc tiny-host.c $(pkg-config --cflags --libs gcdump-runtime) -o tiny-host
 *
 * It keeps 1,000 pairs, each with a number, and 100 more for each line of its input. */
#include <gcdump/host.h>
#include <pthread.h>
#include <stdio.h>

/* Tokens are whatever suits the host, except 0. */
enum {
    TYPE_PAIR = 1,
    TYPE_NUMBER,
    TYPE_PROGRAM,
    FIELD_HEAD = 1,
    FIELD_TAIL,
};

#define POOL_SIZE 65536

typedef struct cell {
    int type;
    bool marked;
    struct cell *head, *tail;
} cell;

static cell pool[POOL_SIZE];
static size_t cells_used;
static cell *history;                                     /* The program's one global variable. */
static pthread_mutex_t world = PTHREAD_MUTEX_INITIALIZER; /* Holding it stops the program. */

static cell *new_cell(int type, cell *head, cell *tail)
{
    pool[cells_used] = (cell){.type = type, .head = head, .tail = tail};
    return &pool[cells_used++];
}

static void run_program(int steps)
{
    pthread_mutex_lock(&world);
    for (; steps > 0 && cells_used + 3 <= POOL_SIZE; steps--) {
        new_cell(TYPE_NUMBER, NULL, NULL); /* Garbage, which a dump must leave out. */
        history = new_cell(TYPE_PAIR, new_cell(TYPE_NUMBER, NULL, NULL), history);
    }
    pthread_mutex_unlock(&world);
}

/* A cell refers only to older ones, so one pass from the newest finds all that is live. */
static void walk_heap(void *context, gcrt_sink *sink)
{
    (void)context;
    pthread_mutex_lock(&world);
    gcrt_sink_root(sink, history, GCRT_ROOT_STATIC, 0, (uintptr_t)&history);
    for (size_t i = cells_used; i-- > 0;) {
        cell *object = &pool[i];
        if (!object->marked && object != history)
            continue;
        object->marked = false;
        gcrt_sink_object(sink, object, (uintptr_t)object->type, sizeof *object);
        if (object->type == TYPE_PAIR) {
            gcrt_sink_edge(sink, object->head, FIELD_HEAD);
            gcrt_sink_edge(sink, object->tail, FIELD_TAIL);
            object->head->marked = true;
            if (object->tail)
                object->tail->marked = true;
        }
    }
    pthread_mutex_unlock(&world);
}

/* The next three run after the world has restarted, and may take their time. */
static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context;
    static const char *const names[] = {NULL, "Tiny.Pair", "Tiny.Number", "Tiny.Program"};
    info->name = names[type];
    info->module_path = "tiny";
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context, (void)type;
    return field == FIELD_HEAD ? "head" : "tail";
}

static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context, (void)token;
    info->owner_type = TYPE_PROGRAM;
    info->name = "history";
}

int main(void)
{
    gcrt_options options = {.struct_size = sizeof options, .host_name = "tiny"};
    gcrt_heap_walker walker = {.struct_size = sizeof walker,
                               .walk_heap = walk_heap,
                               .describe_type = describe_type,
                               .name_field = name_field,
                               .describe_root = describe_root};
    if (gcrt_start(&options) != GCRT_OK || gcrt_dumps_enable(&walker) != GCRT_OK)
        fprintf(stderr, "running without heap dumps: %s\n", gcrt_error_message());

    run_program(900);
    for (int input = '\n'; input != EOF; input = getchar()) {
        if (input == '\n') {
            run_program(100);
            puts("ready");
            fflush(stdout);
        }
    }
    gcrt_stop();
    return 0;
}
