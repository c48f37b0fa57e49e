/* clone-pods FOLDER COUNT DUMP... writes FOLDER/pod-N/1.gcdump and so on: the same dumps, as if from so many
 * hosts. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "gcdump/base/files.h"
#include "gcdump/sources/load.h"

static bool clone_dump(const char *path, const char *folder, long count, int number, ep_error *error)
{
    gcd_heap heap;
    bool ok = gcd_heap_load(&heap, path, &(gcd_load_options){.addresses = true, .fields = true}, error);
    for (long pod = 1; ok && pod <= count; pod++) {
        gcd_path_text name;
        (void)snprintf(heap.facts.process.machine, sizeof heap.facts.process.machine, "pod-%ld", pod);
        (void)snprintf(name.text, sizeof name.text, "%s/pod-%ld", folder, pod);
        (void)mkdir(name.text, S_IRWXU);
        (void)snprintf(name.text, sizeof name.text, "%s/pod-%ld/%d.gcdump", folder, pod, number);
        ok = gcd_write_heap(&heap, name.text, &(gcd_convert_options){0}, &(gcd_conversion){0}, error);
    }
    gcd_heap_free(&heap);
    return ok;
}

int main(int argc, char **argv)
{
    ep_error error = {.message = "usage: clone-pods FOLDER COUNT DUMP..."};
    bool ok = argc > 3;
    for (int i = 3; ok && i < argc; i++)
        ok = clone_dump(argv[i], argv[1], strtol(argv[2], NULL, 10), i - 2, &error);
    if (!ok)
        (void)fprintf(stderr, "%s\n", error.message);
    return !ok;
}
