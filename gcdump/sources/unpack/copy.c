#include "gcdump/sources/unpack/copy.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/sources/unpack/gzip.h"
#include "gcdump/sources/unpack/identify.h"

#define PART_SIZE ((size_t)256 << 10)
#define MAX_ARCHIVE_ENTRIES 10000U

typedef struct copy {
    gcd_temporary file;
    uint64_t size, likely_size;
    uint64_t holes; /* The bytes that are zeros, and take no room. */
    uint8_t part[PART_SIZE];
} copy;

static bool open_copy(copy *target, ep_error *error)
{
    target->file = gcd_temporary_anywhere(NULL, target->likely_size);
    return target->file.fd >= 0 || ep_fail_errno(error, "cannot make a temporary file");
}

static bool append(copy *target, size_t size, ep_error *error)
{
    target->size += size;
    if (target->size > GCD_MAX_COPY_SIZE)
        return ep_fail(error, EP_E_LIMIT, "it passes the limit of %s; give the plain file's path instead",
                       gcd_bytes_text(GCD_MAX_COPY_SIZE).text);
    if (target->file.fd < 0 && !open_copy(target, error))
        return false;
    bool is_hole =
        size == PART_SIZE && target->part[0] == 0 && memcmp(target->part, target->part + 1, size - 1) == 0;
    target->holes += is_hole ? size : 0;
    if (is_hole ? ftruncate(target->file.fd, (off_t)target->size) == 0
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
    target->size = target->holes = 0;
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

int gcd_copy_stream(int fd, ep_error *error)
{
    copy *target = begin(fd, error);
    return finish(target, target && copy_stream(fd, target, error));
}

typedef struct unpacking {
    struct archive *archive;
    gcd_gzip *gzip;    /* NULL for the other kinds. */
    uint64_t unpacked; /* Of all entries, those passed over too. */
    uint64_t excused;  /* A core may be nearly all zeros. */
    bool is_broken;
} unpacking;

static uint64_t consumed(const unpacking *source)
{
    return source->gzip ? gcd_gzip_consumed(source->gzip)
                        : (uint64_t)archive_filter_bytes(source->archive, -1);
}

static bool fail_unpacking(const unpacking *source, ep_error *error)
{
    const char *cause = archive_error_string(source->archive);
    if (archive_errno(source->archive) == ENOMEM)
        return ep_fail_memory(error, "unpacking it");
    return ep_fail(error, EP_E_MALFORMED,
                   "its compression is damaged or cut off near byte %lld (%s); copy it again",
                   (long long)consumed(source), cause && *cause ? cause : "no cause given");
}

/* Gives less than `size` only at the entry's end, or where it is broken. */
static size_t read_part(unpacking *source, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && !source->is_broken) {
        la_ssize_t count = archive_read_data(source->archive, bytes + done, size - done);
        source->is_broken = count < 0;
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    source->unpacked += done;
    return done;
}

/* It goes by the bytes consumed so far, so a bomb is stopped early however large it is. */
static bool check_ratio(const unpacking *source, ep_error *error)
{
    return source->unpacked - source->excused <=
               GCD_FREE_UNPACKED_SIZE + consumed(source) * GCD_MAX_UNPACKED_RATIO ||
           ep_fail(error, EP_E_LIMIT,
                   "it unpacks to more than the limit of %u times its size, which no real dump does; if you "
                   "trust it, unpack it yourself",
                   GCD_MAX_UNPACKED_RATIO);
}

/* What came before a cut is sound, and the readers will find that its end is missing. libarchive tells a
 * cut from damage only in its message. */
static bool is_cut(const unpacking *source)
{
    const char *cause = archive_error_string(source->archive);
    return cause && strcasestr(cause, "truncated");
}

/* Leaves the target empty if the entry is of another kind, and then says which in *other, unless that already
 * names a kind that we know. */
static bool copy_entry(unpacking *source, copy *target, ep_error *other, ep_error *error)
{
    gcd_input_kind kind;
    size_t size = read_part(source, target->part, PART_SIZE);
    bool is_wanted =
        gcd_identify(target->part, size, &kind, other->status == EP_E_UNSUPPORTED ? NULL : other);
    if (!is_wanted && archive_format(source->archive) == ARCHIVE_FORMAT_RAW && !source->is_broken)
        return true;
    for (; size > 0; size = read_part(source, target->part, PART_SIZE)) {
        if (!check_ratio(source, error) || (is_wanted && !append(target, size, error)))
            return false;
        source->excused = is_wanted && kind == GCD_INPUT_CORE ? target->holes : 0;
    }
    return !source->is_broken || (is_wanted && is_cut(source)) || fail_unpacking(source, error);
}

/* gzip's checksum comes last, after whatever else a tar holds. */
static bool check_to_the_end(unpacking *source, ep_error *error)
{
    const void *bytes;
    for (la_ssize_t count; source->gzip && (count = gcd_gzip_read(source->archive, source->gzip, &bytes));) {
        if (count < 0)
            return is_cut(source) || fail_unpacking(source, error);
        source->unpacked += (uint64_t)count;
        if (!check_ratio(source, error))
            return false;
    }
    return true;
}

static bool unpack(unpacking *source, copy *target, ep_error *error)
{
    ep_error other = {.status = EP_E_MALFORMED,
                      .message = "it is empty; check that the collection or the copy finished"};
    struct archive_entry *entry;
    unsigned entries = 0;
    for (int status; entries < MAX_ARCHIVE_ENTRIES && target->size == 0; entries++) {
        status = archive_read_next_header(source->archive, &entry);
        if (status == ARCHIVE_EOF)
            break;
        if (status < ARCHIVE_WARN)
            return fail_unpacking(source, error);
        if (!copy_entry(source, target, &other, error))
            return false;
        if (archive_format(source->archive) == ARCHIVE_FORMAT_RAW)
            break;
    }
    if (target->size > 0)
        return check_to_the_end(source, error);
    if (entries > 1 && other.status != EP_E_UNSUPPORTED)
        return ep_fail(error, EP_E_NOT_FOUND, "none of the archive's %u files is a .gcdump or a .nettrace",
                       entries);
    return ep_fail(error, other.status, "once unpacked, %s", other.message);
}

static bool open_archive(unpacking *source, int fd, ep_error *error)
{
    struct archive *archive = source->archive = archive_read_new();
    if (!archive)
        return ep_fail_memory(error, "unpacking it");
    uint8_t first = 0;
    if (ep_pread_whole(fd, &first, 1, 0) < 0 || lseek(fd, 0, SEEK_SET) != 0)
        return ep_fail_errno(error, "cannot read it");
    bool is_gzip = first == 0x1F, is_zip = first == 'P';
    if (is_gzip && !(source->gzip = gcd_gzip_open(fd)))
        return ep_fail_memory(error, "unpacking it");
    /* A filter that libarchive was built without would start a program, and says so with a warning. */
    if (!is_gzip && !is_zip && archive_read_support_filter_zstd(archive) != ARCHIVE_OK)
        return ep_fail(error, EP_E_UNSUPPORTED, "this libarchive lacks zstd; unpack it yourself");
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int status = is_gzip ? archive_read_open(archive, source->gzip, NULL, gcd_gzip_read, NULL)
                         : archive_read_open_fd(archive, fd, (size_t)64 << 10);
    return status == ARCHIVE_OK || fail_unpacking(source, error);
}

int gcd_copy_unpacked(int fd, ep_error *error)
{
    copy *target = begin(fd, error);
    unpacking source = {0};
    bool ok = target && open_archive(&source, fd, error) && unpack(&source, target, error);
    /* A core has no time but its file's. */
    struct stat packed;
    if (ok && fstat(fd, &packed) == 0)
        (void)futimens(target->file.fd, (const struct timespec[]){packed.st_atim, packed.st_mtim});
    archive_read_free(source.archive);
    gcd_gzip_close(source.gzip);
    return finish(target, ok);
}
