/* Turns the host's roots into the CLR's kinds of root, with a label for what those cannot say. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "runtime/dump/describer.h"

#define MAY_BE_DROPPED (GCRT_ROOT_UNCERTAIN | GCRT_ROOT_INTERIOR | GCRT_ROOT_MAYBE_STALE)

/* The CLR's record of a static cannot say that it is weak. */
static bool is_static(const gcrt_root *root)
{
    return (root->kind == GCRT_ROOT_STATIC || root->kind == GCRT_ROOT_THREAD_STATIC) &&
           !(root->flags & GCRT_ROOT_WEAK);
}

/* Labels */

static void copy_label_text(char *to, const char *text)
{
    ep_text start = ep_text_limit(ep_text_of(text), (GCRT_LABEL_TEXT_SIZE - 1) / 3);
    if (start.size)
        memcpy(to, start.bytes, start.size);
    to[start.size] = '\0';
}

/* A thread that has ended since the walk stays nameless. */
static void read_thread_name(char *name, uint64_t thread)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/comm", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = ep_read_whole(fd, name, GCRT_LABEL_TEXT_SIZE);
    close(fd);
    name[size > 0 ? size - 1 : 0] = '\0';
}

/* Roots that are alike mostly come together, so only the last label is remembered. 0 if none is needed. */
static uint32_t label_of(gcrt_describer *self, const gcrt_root_info *info, const char *name)
{
    gcrt_root_label label, *last = &self->last_label;
    label.flags = info->flags & GCRT_ROOT_UNCERTAIN ? EP_LABEL_UNCERTAIN : 0;
    label.thread = info->thread;
    copy_label_text(label.name, name);
    copy_label_text(label.thread_name, info->thread_name);
    if (!label.flags && !label.thread && !*label.name && !*label.thread_name)
        return 0;
    if (label.thread && !*label.thread_name && label.thread == last->thread)
        copy_label_text(label.thread_name, last->thread_name);
    else if (label.thread && !*label.thread_name)
        read_thread_name(label.thread_name, label.thread);
    if (label.flags == last->flags && label.thread == last->thread && strcmp(label.name, last->name) == 0 &&
        strcmp(label.thread_name, last->thread_name) == 0)
        return self->label_count;

    *last = label;
    ep_root_label_record record = {.root_id = ++self->label_count,
                                   .flags = label.flags,
                                   .thread_id = label.thread,
                                   .thread_name = ep_text_of(label.thread_name),
                                   .name = ep_text_of(label.name)};
    GCRT_BATCH_ADD(&self->labels, root_label, &record, 2 * GCRT_LABEL_TEXT_SIZE);
    return self->label_count;
}

/* Records */

static uint8_t clr_root_kind(unsigned kind)
{
    switch (kind) {
    case GCRT_ROOT_STACK:
        return EP_ROOT_STACK;
    case GCRT_ROOT_FINALIZER:
        return EP_ROOT_FINALIZER;
    case GCRT_ROOT_HANDLE:
        return EP_ROOT_HANDLE;
    default:
        return EP_ROOT_OTHER;
    }
}

static uint32_t clr_root_flags(unsigned flags)
{
    return (flags & GCRT_ROOT_PINNED ? EP_ROOT_PINNING : 0U) | (flags & GCRT_ROOT_WEAK ? EP_ROOT_WEAK : 0U) |
           (flags & GCRT_ROOT_REF_COUNTED ? EP_ROOT_REF_COUNTED : 0U);
}

static void add_static(gcrt_describer *self, const gcrt_root *root, const char *name)
{
    ep_static_record record = {
        .root_id = root->label,
        .object = root->object,
        .type_id = root->owner_type,
        .flags = root->kind == GCRT_ROOT_THREAD_STATIC ? EP_STATIC_THREAD_LOCAL : 0,
        .field_name = gcrt_batch_name(name),
    };
    GCRT_BATCH_ADD(&self->statics, static, &record, ep_text_utf16_units(record.field_name));
    /* Only now, since the host's next callback may overwrite the name. */
    if (root->owner_type)
        gcrt_describe_type(self, root->owner_type);
}

static void add_root(gcrt_describer *self, const gcrt_root *root, const char *static_name)
{
    if (is_static(root)) {
        add_static(self, root, static_name);
        return;
    }
    ep_root_record record = {.object = root->object,
                             .kind = clr_root_kind(root->kind),
                             .flags = clr_root_flags(root->flags),
                             .root_id = root->label};
    GCRT_BATCH_ADD(&self->roots, root, &record, 0);
}

static bool defer_root(gcrt_describer *self, gcrt_root root, const char *static_name)
{
    gcrt_allocator *allocator = &self->snapshot->allocator;
    size_t name_size = strlen(static_name) + 1;
    if (!gcrt_pointers_add(&self->snapshot->pointers, allocator, root.object) ||
        !gcrt_grow_array(allocator, (void *)&self->deferred, &self->deferred_capacity,
                         self->deferred_count + 1, sizeof root) ||
        !gcrt_grow_array(allocator, (void *)&self->names, &self->names_capacity, self->names_size + name_size,
                         1))
        return false;
    root.name_offset = self->names_size;
    memcpy(self->names + self->names_size, static_name, name_size);
    self->names_size += name_size;
    self->deferred[self->deferred_count++] = root;
    return true;
}

static void describe_root(gcrt_describer *self, uint64_t object, uint64_t token, gcrt_root_info info)
{
    if (token && self->walker->describe_root)
        self->walker->describe_root(self->walker->context, (uintptr_t)token, &info);
    gcrt_root root = {.object = object,
                      .owner_type = info.owner_type,
                      .kind = (unsigned)info.kind <= GCRT_ROOT_THREAD_STATIC ? (uint8_t)info.kind
                                                                             : GCRT_ROOT_OTHER,
                      .flags = (uint8_t)info.flags};
    root.label = label_of(self, &info, is_static(&root) ? NULL : info.name);
    const char *static_name = "";
    if (is_static(&root))
        static_name = info.name ? info.name : "?";
    if (root.flags & MAY_BE_DROPPED)
        self->out_of_memory |= !defer_root(self, root, static_name);
    else
        add_root(self, &root, static_name);
}

bool gcrt_describe_roots(gcrt_describer *self, ep_error *error)
{
    gcrt_root_info traits = {.struct_size = sizeof traits};
    gcrt_spool_reader reader = gcrt_spool_read(&self->walk->roots, self->read_buffer);
    for (gcrt_spool_record record; !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_TRAITS) {
            traits.kind = (gcrt_root_kind)record.first;
            traits.flags = (unsigned)record.second;
        } else if (record.kind == GCRT_RECORD_ROOT) {
            describe_root(self, record.first, record.second, traits);
        } else {
            ep_weak_table_record entry = {.key = record.first, .value = record.second};
            GCRT_BATCH_ADD(&self->weak_table, weak_table, &entry, 0);
        }
    }
    return gcrt_spool_reader_check(&reader, error);
}

void gcrt_describe_deferred_roots(gcrt_describer *self)
{
    for (size_t i = 0; i < self->deferred_count; i++) {
        gcrt_root root = self->deferred[i];
        root.object =
            gcrt_pointers_resolve(&self->snapshot->pointers, root.object, root.flags & GCRT_ROOT_INTERIOR);
        if (root.object)
            add_root(self, &root, self->names + root.name_offset);
    }
}
