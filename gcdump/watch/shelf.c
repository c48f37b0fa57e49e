#include "gcdump/watch/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/files.h"

/* A process that restarts for ever leaves so many runs' worth of files. */
#define KEPT_RUNS 3

static uint64_t size_of_dumps_in(const char *folder)
{
    uint64_t size = 0;
    DIR *listing = opendir(folder);
    struct stat status;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (fnmatch("*.gcdump", entry->d_name, 0) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0)
            size += (uint64_t)status.st_size;
    if (listing)
        closedir(listing);
    return size;
}

bool gcd_shelf_open(gcd_shelf *shelf, const char *folder, size_t files_per_run, uint64_t budget,
                    ep_error *error)
{
    *shelf = (gcd_shelf){.files_per_run = files_per_run};
    if (!*folder)
        folder = ".";
    int trial = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? gcd_temporary_file(folder) : -1;
    if (trial < 0) {
        ep_error_set_errno(error, "cannot write dumps in %s", folder);
        ep_error_advise(error, "choose another folder");
        return false;
    }
    shelf->budget =
        budget ? budget - MIN(budget, size_of_dumps_in(folder)) : gcd_file_system_of(trial).free_bytes / 2;
    close(trial);
    return true;
}

void gcd_shelf_close(gcd_shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++)
        free(shelf->items[i].path);
    free(shelf->items);
    *shelf = (gcd_shelf){0};
}

/* What a file is worth. Two dumps of a run that has ended are the evidence of why it did. */
typedef enum worth {
    ALONE_IN_OLD_RUN,
    WITHIN_A_RUN,
    END_OF_OLD_RUN,
    FIRST_OF_THIS_RUN,
    NEWEST_OF_THIS_RUN,
} worth;

static worth worth_of(const gcd_shelf *shelf, size_t index, unsigned run)
{
    const gcd_shelved *file = &shelf->items[index];
    bool is_first = index == 0 || file[-1].run != file->run;
    bool is_last = index + 1 == shelf->count || file[1].run != file->run;
    if (!is_first && !is_last)
        return WITHIN_A_RUN;
    if (file->run != run)
        return is_first && is_last ? ALONE_IN_OLD_RUN : END_OF_OLD_RUN;
    return is_last ? NEWEST_OF_THIS_RUN : FIRST_OF_THIS_RUN;
}

static void drop(gcd_shelf *shelf, size_t index)
{
    (void)unlink(shelf->items[index].path);
    free(shelf->items[index].path);
    shelf->count--;
    memmove(&shelf->items[index], &shelf->items[index + 1], (shelf->count - index) * sizeof *shelf->items);
}

static void trim(gcd_shelf *shelf, unsigned run, uint64_t room, worth spared)
{
    while (shelf->count > 0) {
        uint64_t size = room;
        size_t least = 0;
        for (size_t i = 0; i < shelf->count; i++) {
            size += shelf->items[i].size;
            least = worth_of(shelf, i, run) < worth_of(shelf, least, run) ? i : least;
        }
        bool fits = size <= shelf->budget && (shelf->count - 1) / KEPT_RUNS < shelf->files_per_run;
        if (fits || worth_of(shelf, least, run) >= spared)
            return;
        drop(shelf, least);
    }
}

void gcd_shelf_make_room(gcd_shelf *shelf, unsigned run, uint64_t size)
{
    trim(shelf, run, size, FIRST_OF_THIS_RUN);
}

bool gcd_shelf_add(gcd_shelf *shelf, gcd_shelved file)
{
    if (!ep_array_reserve(&shelf->items, &shelf->capacity, shelf->count + 1, sizeof file))
        return false;
    size_t first = shelf->count;
    shelf->items[shelf->count++] = file;
    while (first > 0 && shelf->items[first - 1].run == file.run)
        first--;
    if (shelf->count - first > shelf->files_per_run)
        drop(shelf, shelf->files_per_run > 1 ? first + 1 : first);
    trim(shelf, file.run, 0, NEWEST_OF_THIS_RUN);
    return true;
}

const gcd_shelved *gcd_shelf_newest(const gcd_shelf *shelf, unsigned run)
{
    return shelf->count > 0 && shelf->items[shelf->count - 1].run == run ? &shelf->items[shelf->count - 1]
                                                                         : NULL;
}
