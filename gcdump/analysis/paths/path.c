#include "gcdump/analysis/paths/path.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/shorten.h"

#define MIN_TYPE_WIDTH 16

const char *gcd_root_kind_name(gcd_root_kind kind)
{
    static const char *const names[] = {"static", "thread-static", "handle",     "other",
                                        "local",  "finalizer",     "weak-table", "none"};
    return names[kind];
}

bool gcd_path_extend(gcd_path *path, const char *field, const gcd_type *type, uint64_t count)
{
    gcd_step *steps = reallocarray(path->steps, path->step_count + 1, sizeof *steps);
    if (!steps)
        return false;
    steps[path->step_count - 1].field = field;
    steps[path->step_count++] = (gcd_step){.type = type->name, .module = type->module, .count = count};
    path->steps = steps;
    return true;
}

void gcd_path_free(gcd_path *path)
{
    free(path->steps);
    *path = (gcd_path){0};
}

/* Appends "Type.field"; either part may be NULL. */
static void put_member(ep_buffer *out, const char *type, const char *field, size_t width)
{
    ep_buffer ending = {0};
    if (field) {
        ep_buffer_string(&ending, type ? "." : "");
        gcd_span written = gcd_field_as_written(field);
        ep_buffer_put(&ending, written.start, written.size);
    }
    size_t room = width > ending.size + MIN_TYPE_WIDTH ? width - ending.size : MIN_TYPE_WIDTH;
    if (type)
        gcd_brief_type_name(out, type, width ? room : 0);
    ep_buffer_put(out, ending.bytes, ending.size);
    out->failed |= ending.failed;
    ep_buffer_free(&ending);
}

void gcd_root_label(ep_buffer *out, const gcd_type *root, size_t width)
{
    if (!root->field || root->root > GCD_ROOT_THREAD_STATIC) {
        put_member(out, root->name, NULL, width);
        return;
    }
    const char *word = root->root == GCD_ROOT_STATIC ? "static " : "thread-static ";
    ep_buffer_string(out, word);
    put_member(out, root->owner, root->field, width > strlen(word) ? width - strlen(word) : width);
}

void gcd_step_label(ep_buffer *out, const gcd_path *path, size_t index, size_t width)
{
    if (index == 0 && path->root_type)
        gcd_root_label(out, path->root_type, width);
    else
        put_member(out, path->steps[index].type, path->steps[index].field, width);
}

size_t gcd_last_singleton(const gcd_path *path, size_t end)
{
    while (end > 0 && !path->steps[end].singleton)
        end--;
    return end;
}
