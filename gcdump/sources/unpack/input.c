/* Opens a file as users bring it, through a copy if need be. */
#include "gcdump/sources/unpack/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/sources/unpack/identify.h"

/* Unnamed plain copies of input that cannot be read in place. */

#define PART_SIZE ((size_t)256 << 10)
#define MAX_ARCHIVE_ENTRIES 10000U
/* Dumps of one process are much alike, so several shrink further than one does. */
#define MAX_RATIO_FACTOR 8U

typedef struct copy {
    gcd_temporary file;
    uint64_t size, likely_size;
    uint8_t part[PART_SIZE];
} copy;

static bool open_copy(copy *target, ep_error *error)
{
    target->file = gcd_temporary_anywhere(NULL, target->likely_size);
    return target->file.fd >= 0 || ep_fail_errno(error, "cannot make a temporary file");
}

static bool is_zeros(const uint8_t *part, size_t size)
{
    return size == PART_SIZE && part[0] == 0 && memcmp(part, part + 1, size - 1) == 0;
}

/* A real dump shrinks to between a fifth and a thirtieth. */
#define GCD_FREE_UNPACKED_SIZE ((uint64_t)128 << 20)
#define GCD_MAX_UNPACKED_RATIO 200U
#define GCD_MAX_COPY_SIZE ((uint64_t)256 << 30)

static bool append(copy *target, size_t size, ep_error *error)
{
    target->size += size;
    if (target->size > GCD_MAX_COPY_SIZE)
        return ep_fail(error, EP_E_LIMIT, "it passes the limit of %s; give the plain file's path instead",
                       gcd_bytes_text(GCD_MAX_COPY_SIZE).text);
    if (target->file.fd < 0 && !open_copy(target, error))
        return false;
    if (is_zeros(target->part, size)
            ? ftruncate(target->file.fd, (off_t)target->size) == 0
            : ep_pwrite_whole(target->file.fd, target->part, size, target->size - size))
        return true;
    ep_error_set_errno(error, "cannot make a plain copy in %s",
                       *target->file.folder ? target->file.folder : "memory");
    ep_error_advise(error, "set TMPDIR to a folder with room for it");
    return false;
}

static copy *begin(int source, ep_error *error)
{
    const uint64_t usual_ratio = 8;
    struct stat status;
    copy *target = malloc(sizeof *target);
    if (!target) {
        ep_fail_memory(error, "copying the input");
        return NULL;
    }
    target->file.fd = -1;
    target->size = 0;
    target->likely_size = fstat(source, &status) == 0 ? (uint64_t)status.st_size * usual_ratio : 0;
    return target;
}

static int finish(copy *target, bool ok)
{
    int fd = target ? target->file.fd : -1;
    free(target);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}

static bool copy_stream(int fd, copy *target, ep_error *error)
{
    gcd_input_kind kind;
    for (size_t wanted = GCD_IDENTIFY_SIZE;; wanted = PART_SIZE) {
        ssize_t count = ep_read_whole(fd, target->part, wanted);
        if (count < 0)
            return ep_fail_errno(error, "cannot read it");
        size_t size = (size_t)count;
        bool is_known = target->size > 0 || gcd_is_packed(target->part, size) ||
                        gcd_identify(target->part, size, &kind, error);
        if (!is_known || !append(target, size, error))
            return false;
        if (size < wanted)
            return true;
    }
}

/* What is left of a pipe, if it starts like a dump, a trace or a packed file. Returns a descriptor, or -1. */
static int gcd_copy_stream(int fd, ep_error *error)
{
    copy *target = begin(fd, error);
    return finish(target, target && copy_stream(fd, target, error));
}

typedef struct gcd_member_choice {
    const char *name; /* Only the first member of this name; or NULL. */
    bool only_first;
} gcd_member_choice;

/* The bytes flow from the file through `outer`, libarchive and, for each member, a decoder of its own. */
typedef struct unpacking {
    const gcd_input *packed;
    gcd_member_choice choice;
    gcd_inputs *copies;
    gcd_decoder *outer; /* NULL for a zip, in which libarchive seeks. */
    struct archive *archive;
    ep_error outer_error;
    ep_error other;    /* Why a member is no dump. A kind that we know outranks the rest. */
    uint32_t dumps;    /* Chosen or not. */
    uint64_t unpacked; /* Of all members, those passed over too. */
    uint64_t excused;  /* A core may be nearly all zeros. */
    bool is_cut;
    uint8_t part[PART_SIZE];
} unpacking;

static ssize_t read_file(void *context, uint8_t *bytes, size_t size, ep_error *error)
{
    ssize_t count = ep_read_whole(((const unpacking *)context)->packed->fd, bytes, size);
    if (count < 0)
        ep_error_set_errno(error, "cannot read it");
    return count;
}

static la_ssize_t read_outer(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    unpacking *source = context;
    *bytes = source->part;
    return gcd_decoder_read(source->outer, source->part, PART_SIZE, &source->outer_error);
}

static uint64_t consumed(const unpacking *source)
{
    return source->outer ? gcd_decoder_consumed(source->outer)
                         : (uint64_t)archive_filter_bytes(source->archive, -1);
}

static bool fail_unpacking(const unpacking *source, ep_error *error)
{
    if (source->outer_error.status != EP_OK)
        return ep_fail(error, source->outer_error.status, "%s", source->outer_error.message);
    if (archive_errno(source->archive) == ENOMEM)
        return ep_fail_memory(error, "unpacking it");
    return gcd_fail_unpacking(error, consumed(source), archive_error_string(source->archive));
}

/* After a failure of libarchive, which tells a cut from damage only in its message. What came before a cut
 * is sound, and the readers will find that its end is missing. */
static bool note_cut(unpacking *source, ep_error *error)
{
    const char *cause = archive_error_string(source->archive);
    source->is_cut = source->outer_error.status == EP_OK && cause && strcasestr(cause, "truncated");
    return source->is_cut || fail_unpacking(source, error);
}

static ssize_t read_member(void *context, uint8_t *bytes, size_t size, ep_error *error)
{
    unpacking *source = context;
    size_t done = 0;
    while (done < size && !source->is_cut) {
        la_ssize_t count = archive_read_data(source->archive, bytes + done, size - done);
        if (count < 0 && !note_cut(source, error))
            return -1;
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

/* It goes by the bytes consumed so far, so a bomb is stopped early however large it is. */
static bool count_unpacked(unpacking *source, ssize_t size, ep_error *error)
{
    if (size < 0)
        return false;
    source->unpacked += (uint64_t)size;
    uint64_t factor = source->dumps < MAX_RATIO_FACTOR ? source->dumps : MAX_RATIO_FACTOR;
    uint64_t ratio = GCD_MAX_UNPACKED_RATIO * (factor ? factor : 1);
    return source->unpacked - source->excused <= GCD_FREE_UNPACKED_SIZE + consumed(source) * ratio ||
           ep_fail(error, EP_E_LIMIT,
                   "it unpacks to more than the limit of %u times its size, which no real dump does; if you "
                   "trust it, unpack it yourself",
                   (unsigned)ratio);
}

static bool is_archive(const unpacking *source)
{
    return archive_format(source->archive) != ARCHIVE_FORMAT_RAW;
}

static bool is_chosen(const unpacking *source, const char *name)
{
    return (!source->choice.only_first || source->copies->count == 0) &&
           (!source->choice.name || (is_archive(source) && strcmp(name, source->choice.name) == 0));
}

/* Leaving such a member out would shorten a series in silence. macOS adds a "._" twin of each file. */
static bool is_named_as_dump(const char *name)
{
    const char *slash = strrchr(name, '/'), *dot = strrchr(name, '.');
    return *(slash ? slash + 1 : name) != '.' && dot && strcasecmp(dot, ".gcdump") == 0;
}

/* Takes over the target's file. */
static bool keep_copy(unpacking *source, copy *target, const char *name, struct archive_entry *entry,
                      ep_error *error)
{
    gcd_inputs *copies = source->copies;
    gcd_input input = {.fd = target->file.fd, .name = source->packed->name};
    if (!ep_array_reserve(&copies->items, &copies->capacity, copies->count + 1, sizeof input) ||
        (is_archive(source) && asprintf(&input.member_path, "%s/%s", input.name, name) < 0))
        return ep_fail_memory(error, "unpacking it");
    if (input.member_path)
        input.name = input.member_path;
    copies->items[copies->count++] = input;
    target->file.fd = -1;
    /* A core has no time but its file's. */
    struct stat packed = {0};
    (void)fstat(source->packed->fd, &packed);
    if (archive_entry_mtime_is_set(entry))
        packed.st_mtim = (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    (void)futimens(input.fd, (const struct timespec[]){packed.st_atim, packed.st_mtim});
    return true;
}

static bool copy_member(unpacking *source, gcd_decoder *member, const char *name, copy *target,
                        ep_error *error)
{
    gcd_input_kind kind;
    ep_error other;
    ssize_t size = gcd_decoder_read(member, target->part, PART_SIZE, error);
    if (size < 0)
        return false;
    bool is_dump = gcd_identify(target->part, (size_t)size, &kind, &other);
    bool is_wanted = is_chosen(source, name);
    if (!is_dump && is_wanted &&
        (source->choice.name || (!source->choice.only_first && is_named_as_dump(name))))
        return ep_fail(error, other.status, "%s: %s", name, other.message);
    if (!is_dump && source->other.status != EP_E_UNSUPPORTED)
        source->other = other;
    if (!is_dump && !is_archive(source))
        return true;
    source->dumps += is_dump;
    while (size != 0) {
        if (!count_unpacked(source, size, error) ||
            (is_dump && is_wanted && !append(target, (size_t)size, error)))
            return false;
        if (is_dump && kind == GCD_INPUT_CORE && is_zeros(target->part, (size_t)size))
            source->excused += (uint64_t)size;
        size = is_dump ? gcd_decoder_read(member, target->part, PART_SIZE, error)
                       : read_member(source, target->part, PART_SIZE, error);
    }
    return true;
}

static bool unpack_member(unpacking *source, struct archive_entry *entry, unsigned number, ep_error *error)
{
    char numbered[16];
    (void)snprintf(numbered, sizeof numbered, "#%u", number);
    const char *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : numbered;
    name += strncmp(name, "./", 2) == 0 ? 2 : 0;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return true;
    copy *target = begin(source->packed->fd, error);
    gcd_decoder *member = target ? gcd_decoder_open(read_member, source, error) : NULL;
    bool ok = member && copy_member(source, member, name, target, error) &&
              (target->size == 0 || keep_copy(source, target, name, entry, error));
    gcd_decoder_close(member);
    finish(target, false);
    return ok;
}

/* The checksum comes last, after whatever else a tar holds. */
static bool check_to_the_end(unpacking *source, ep_error *error)
{
    for (ssize_t size;
         source->outer && (size = gcd_decoder_read(source->outer, source->part, PART_SIZE, error));)
        if (!count_unpacked(source, size, error))
            return false;
    return true;
}

static bool fail_for_none(const unpacking *source, unsigned entries, ep_error *error)
{
    if (source->is_cut)
        return gcd_fail_unpacking(error, consumed(source), "its end is missing");
    if (source->choice.name)
        return ep_fail(error, EP_E_NOT_FOUND, "it holds no file %s; 'tar -tf' or 'unzip -l' lists its files",
                       source->choice.name);
    if (entries > 1 && source->other.status != EP_E_UNSUPPORTED)
        return ep_fail(error, EP_E_NOT_FOUND, "none of the archive's %u files is a .gcdump or a .nettrace",
                       entries);
    return ep_fail(error, source->other.status, "once unpacked, %s", source->other.message);
}

static bool unpack(unpacking *source, ep_error *error)
{
    unsigned entries = 0;
    for (struct archive_entry *entry; !source->is_cut;) {
        int status = archive_read_next_header(source->archive, &entry);
        if (status < ARCHIVE_WARN && !note_cut(source, error))
            return false;
        if (status == ARCHIVE_EOF || source->is_cut)
            break;
        if (++entries > MAX_ARCHIVE_ENTRIES) {
            if (source->choice.only_first && source->copies->count > 0)
                break;
            return ep_fail(error, EP_E_LIMIT, "it passes the limit of %u files; extract the dumps from it",
                           MAX_ARCHIVE_ENTRIES);
        }
        if (!unpack_member(source, entry, entries, error))
            return false;
        if (!is_archive(source))
            break;
    }
    if (source->copies->count > 0 && !check_to_the_end(source, error))
        return false;
    source->is_cut |= source->outer && gcd_decoder_is_cut(source->outer);
    if (source->copies->count == 0)
        return fail_for_none(source, entries, error);
    source->copies->items->archived_dumps = source->dumps;
    return !source->is_cut || source->choice.only_first || !is_archive(source) ||
           gcd_fail_unpacking(error, consumed(source), "dumps may be missing from its end");
}

static bool open_archive(unpacking *source, ep_error *error)
{
    struct archive *archive = source->archive = archive_read_new();
    if (!archive)
        return ep_fail_memory(error, "unpacking it");
    int fd = source->packed->fd;
    uint8_t start[4] = {0};
    if (ep_pread_whole(fd, start, sizeof start, 0) < 0 || lseek(fd, 0, SEEK_SET) != 0)
        return ep_fail_errno(error, "cannot read it");
    if (!gcd_is_zip(start, sizeof start) && !(source->outer = gcd_decoder_open(read_file, source, error)))
        return false;
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int status = source->outer ? archive_read_open(archive, source, NULL, read_outer, NULL)
                               : archive_read_open_fd(archive, fd, (size_t)64 << 10);
    return status == ARCHIVE_OK || fail_unpacking(source, error);
}

/* Adds the chosen dumps, traces and cores inside `packed`, a regular file, in the order in which it holds
 * them. They have a descriptor and, if it is an archive, a name. Fails if there is none. */
static bool copy_unpacked(const gcd_input *packed, gcd_member_choice choice, gcd_inputs *copies,
                          ep_error *error)
{
    unpacking *source = calloc(1, sizeof *source);
    if (!source)
        return ep_fail_memory(error, "unpacking it");
    source->packed = packed;
    source->choice = choice;
    source->copies = copies;
    gcd_input_kind kind;
    gcd_identify(source->part, 0, &kind, &source->other);
    /* libarchive gives names in the thread's encoding, and none that it cannot spell there. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    bool ok = open_archive(source, error) && unpack(source, error);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    archive_read_free(source->archive);
    gcd_decoder_close(source->outer);
    free(source);
    return ok;
}

/* Opens a file as users bring it: plain, compressed or in an archive, by any name, or on a pipe. */

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *gcd_input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

void gcd_input_close(gcd_input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
    if (input->member_path)
        input->name = NULL;
    free(input->member_path);
    input->member_path = NULL;
}

void gcd_inputs_close(gcd_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        gcd_input_close(&inputs->items[i]);
    free(inputs->items);
    *inputs = (gcd_inputs){0};
}

static bool replace(gcd_input *input, int fd)
{
    gcd_input_close(input);
    input->fd = fd;
    return fd >= 0;
}

static bool make_regular(gcd_input *input, ep_error *error)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0)
        return ep_fail_errno(error, "cannot read it");
    if (S_ISDIR(status.st_mode))
        return ep_fail(error, EP_E_UNSUPPORTED, "this is a folder; name a dump inside it");
    if (isatty(input->fd))
        return ep_fail(error, EP_E_ARGUMENT, "this is a terminal; pipe a dump in, or name its file");
    bool is_readable_in_place = S_ISREG(status.st_mode) && lseek(input->fd, 0, SEEK_CUR) == 0;
    return is_readable_in_place || replace(input, gcd_copy_stream(input->fd, error));
}

static bool check_line_ends(int fd, ep_error *error)
{
    uint8_t start[64 << 10];
    ssize_t size = ep_pread_whole(fd, start, sizeof start, 0);
    if (size < 0)
        return ep_fail_errno(error, "cannot read it");
    return !gcd_looks_translated(start, (size_t)size) ||
           ep_fail(
               error, EP_E_UNSUPPORTED,
               "a terminal or a transfer as text has turned its line feeds into CRLF; " GCD_MANGLED_ADVICE);
}

bool gcd_input_identify(gcd_input *input, ep_error *error)
{
    uint8_t start[GCD_IDENTIFY_SIZE];
    ssize_t size = ep_pread_whole(input->fd, start, sizeof start, 0);
    struct stat status;
    if (size < 0 || fstat(input->fd, &status) != 0)
        return ep_fail_errno(error, "cannot read it");
    input->size = (uint64_t)status.st_size;
    return gcd_identify(start, (size_t)size, &input->kind, error) && check_line_ends(input->fd, error);
}

/* Takes over the file if it is plain. */
static bool make_plain(gcd_input *file, gcd_member_choice choice, gcd_inputs *inputs, ep_error *error)
{
    uint8_t start[GCD_IDENTIFY_SIZE];
    ssize_t size = ep_pread_whole(file->fd, start, sizeof start, 0);
    if (size > 0 && gcd_is_packed(start, (size_t)size))
        return check_line_ends(file->fd, error) && copy_unpacked(file, choice, inputs, error);
    if (choice.name)
        return ep_fail(error, EP_E_NOT_FOUND, "it is neither a folder nor an archive, so it holds no %s",
                       choice.name);
    if (!ep_array_reserve(&inputs->items, &inputs->capacity, 1, sizeof *file))
        return ep_fail_memory(error, "opening it");
    inputs->items[inputs->count++] = *file;
    file->fd = -1;
    return true;
}

/* Where the path leads through a file, opens that file, and gives its path and the rest. */
static int open_file(const char *path, char archive[PATH_MAX], const char **member)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;
    if (is_standard_input(path))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int fd = open(path, flags);
    if (fd >= 0 || errno != ENOTDIR || strlen(path) >= PATH_MAX)
        return fd;
    memcpy(archive, path, strlen(path) + 1);
    for (char *slash; fd < 0 && errno == ENOTDIR && (slash = strrchr(archive, '/'));) {
        *slash = '\0';
        *member = path + (slash - archive) + 1;
        fd = open(archive, flags);
    }
    return fd;
}

static bool open_inputs(gcd_inputs *inputs, const char *path, bool only_first, ep_error *error)
{
    *inputs = (gcd_inputs){0};
    char archive[PATH_MAX];
    const char *member = NULL;
    gcd_input file = {.fd = open_file(path, archive, &member)};
    const char *name = file.name = member ? archive : gcd_input_name(path);
    if (file.fd < 0) {
        bool is_private = errno == EACCES;
        ep_error_set_errno(error, "cannot open %s", name);
        if (is_private)
            ep_error_advise(
                error, "dumps are private to whoever took them, so run as that user or change its owner");
        return false;
    }
    gcd_member_choice choice = {.name = member && *member ? member : NULL};
    choice.only_first = only_first || choice.name;
    bool ok = make_regular(&file, error) && make_plain(&file, choice, inputs, error);
    gcd_input_close(&file);
    for (size_t i = 0; ok && i < inputs->count; i++) {
        name = inputs->items[i].name;
        ok = gcd_input_identify(&inputs->items[i], error);
    }
    if (ok && choice.name)
        inputs->items->archived_dumps = 0;
    if (ok)
        return true;
    /* ETL has no signature, and not every such file starts with the event that we look for. */
    const char *dot = strrchr(path, '.');
    if (error && error->status == EP_E_MALFORMED && dot && strcasecmp(dot, ".etl") == 0)
        ep_error_set(error, EP_E_UNSUPPORTED, "by its name this is " GCD_ETL_DESCRIPTION);
    ep_error_prefix(error, "%s", name);
    gcd_inputs_close(inputs);
    return false;
}

bool gcd_input_open(gcd_input *input, const char *path, ep_error *error)
{
    gcd_inputs inputs;
    bool ok = open_inputs(&inputs, path, true, error);
    *input = ok ? *inputs.items : (gcd_input){.fd = -1, .name = gcd_input_name(path)};
    free(inputs.items);
    return ok;
}

void gcd_input_tell_choice(const gcd_input *input, const gcd_observer *observer)
{
    if (input->archived_dumps > 1)
        gcd_notify(observer, GCD_NOTICE,
                   "the archive holds %u dumps, and this is its first, %s; name another in the same way, or "
                   "give the archive to 'gcdump leaks'",
                   input->archived_dumps, input->name);
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const gcd_input *)left)->name, ((const gcd_input *)right)->name);
}

bool gcd_inputs_open(gcd_inputs *inputs, const char *path, ep_error *error)
{
    if (!open_inputs(inputs, path, false, error))
        return false;
    bool has_gcdump = false;
    for (size_t i = 0; i < inputs->count; i++)
        has_gcdump |= inputs->items[i].kind == GCD_INPUT_GCDUMP;
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        inputs->items[i].archived_dumps = 0;
        if (has_gcdump && inputs->items[i].kind != GCD_INPUT_GCDUMP)
            gcd_input_close(&inputs->items[i]);
        else
            inputs->items[kept++] = inputs->items[i];
    }
    inputs->count = kept;
    qsort(inputs->items, kept, sizeof *inputs->items, by_name);
    return true;
}
