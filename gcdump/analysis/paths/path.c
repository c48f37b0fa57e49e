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

void gcd_path_free(gcd_path *path)
{
    free(path->steps);
    *path = (gcd_path){0};
}

/* "<Name>k__BackingField" is the property Name, and "<name>P" a primary constructor's parameter. */
static void put_field(ep_buffer *out, const char *field)
{
    const char *close = field[0] == '<' ? strchr(field, '>') : NULL;
    if (close && (strcmp(close, ">k__BackingField") == 0 || strcmp(close, ">P") == 0))
        ep_buffer_put(out, field + 1, (size_t)(close - field - 1));
    else
        ep_buffer_string(out, field);
}

/* Appends "Type.field"; either part may be NULL. */
static void put_member(ep_buffer *out, const char *type, const char *field, size_t width)
{
    ep_buffer ending = {0};
    if (field) {
        ep_buffer_string(&ending, type ? "." : "");
        put_field(&ending, field);
    }
    size_t room = width > ending.size + MIN_TYPE_WIDTH ? width - ending.size : MIN_TYPE_WIDTH;
    if (type)
        gcd_brief_type_name(out, type, width ? room : 0);
    ep_buffer_put(out, ending.bytes, ending.size);
    out->failed |= ending.failed;
    ep_buffer_free(&ending);
}

/* CoreCLR does not say which class declares a static. It gives the type of the object held instead,
 * which would mislead, and which the next step shows anyway. */
static void put_static(ep_buffer *out, const char *name, const char *held_type, size_t width)
{
    char *type = strdup(name + strlen(GCD_STATIC_PREFIX));
    if (!type) {
        out->failed = true;
        return;
    }
    size_t size = strlen(type);
    if (size > 0 && type[size - 1] == ']')
        type[size - 1] = '\0';
    char *dot = strrchr(type, '.');
    if (dot)
        *dot = '\0';
    bool tells_nothing =
        dot && ((held_type && strcmp(type, held_type) == 0) || gcd_starts_with(type, "Type(0x"));
    put_member(out, tells_nothing ? NULL : type, dot ? dot + 1 : NULL, width);
    free(type);
}

void gcd_root_label(ep_buffer *out, const char *name, const char *held_type, size_t width)
{
    static const char word[] = "static ";
    if (!gcd_starts_with(name, GCD_STATIC_PREFIX)) {
        put_member(out, name, NULL, width);
        return;
    }
    ep_buffer_string(out, word);
    put_static(out, name, held_type, width > sizeof word ? width - strlen(word) : width);
}

void gcd_step_label(ep_buffer *out, const gcd_path *path, size_t index, size_t width)
{
    static const char word[] = "thread-";
    const gcd_step *step = &path->steps[index];
    if (index > 0 || step->count > 0) {
        put_member(out, step->type, step->field, width);
        return;
    }
    if (path->root == GCD_ROOT_THREAD_STATIC && gcd_starts_with(step->type, GCD_STATIC_PREFIX)) {
        ep_buffer_string(out, word);
        width = width > sizeof word ? width - strlen(word) : width;
    }
    gcd_root_label(out, step->type, path->step_count > 1 && !path->has_fields ? step[1].type : NULL, width);
}
