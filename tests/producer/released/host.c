/* A host whose structs are shorter than the library's: it is compiled against the first release's header,
 * which lies beside it and must never change. Each struct that it passes ends at an unreadable page. */
#include <gcdump/host.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef GCRT_MAX_GENERATIONS
#error "this program must be compiled against the headers of the first release"
#endif

enum {
    NODES = 1000
};

static void *before_guard_page(const void *contents, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
        exit(1);
    return memcpy(pages + page - size, contents, size);
}

#define GUARDED(type, ...) before_guard_page(&(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type))

static void walk_heap(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_root(sink, (void *)16, GCRT_ROOT_STATIC, 0, 1);
    gcrt_sink_root(sink, (void *)8, GCRT_ROOT_STACK, GCRT_ROOT_UNCERTAIN, 0);
    for (uintptr_t i = 1; i <= NODES && gcrt_sink_is_recording(sink); i++) {
        gcrt_sink_object(sink, (void *)(16 * i), 1, 16);
        gcrt_sink_edge(sink, i < NODES ? (void *)(16 * (i + 1)) : NULL, 1);
    }
}

static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context, (void)type;
    *info = (gcrt_type_info){.struct_size = sizeof *info, .name = "Old.Node", .module_path = "old"};
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context, (void)type, (void)field;
    return "Next";
}

static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context, (void)token;
    info->owner_type = 1;
    info->name = "First";
}

int main(void)
{
    const gcrt_heap_walker *walker =
        GUARDED(gcrt_heap_walker, .walk_heap = walk_heap, .describe_type = describe_type,
                .name_field = name_field, .describe_root = describe_root);
    if (gcrt_start(GUARDED(gcrt_options, .host_name = "old")) != GCRT_OK ||
        gcrt_dumps_enable(walker) != GCRT_OK) {
        puts(gcrt_error_message());
        return 1;
    }
    puts("ready");
    (void)fflush(stdout);
    while (getchar() != EOF)
        continue;
    gcrt_stop();
    return 0;
}
