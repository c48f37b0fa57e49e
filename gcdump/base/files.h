/* Temporary files, and questions about paths. */
#ifndef GCD_FILES_H
#define GCD_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct gcd_path_text {
    char text[PATH_MAX + 32]; /* With room to add a short name. */
} gcd_path_text;

gcd_path_text gcd_folder_of(const char *path);
/* Where a write to `path` would land: follows symbolic links in its last part, dangling ones too. */
gcd_path_text gcd_follow_links(const char *path);

/* Whether two paths name one file, however they are spelled. Files that do not exist yet are the same
 * if writing would make them so. */
bool gcd_same_file(const char *path, const char *other_path);

typedef struct gcd_file_system {
    uint64_t device;
    uint64_t free_bytes; /* UINT64_MAX if it does not tell. */
    bool in_memory;      /* As tmpfs is. What is written there counts against the writer's cgroup. */
} gcd_file_system;

gcd_file_system gcd_file_system_of(int fd);

/* A read-write file with no name, which vanishes when `fd` is closed. */
typedef struct gcd_temporary {
    int fd;                /* -1 if none could be made; errno says why. */
    char folder[PATH_MAX]; /* "" for plain memory. */
    gcd_file_system system;
} gcd_temporary;

gcd_temporary gcd_temporary_in(const char *folder);
/* Uses the first of $TMPDIR, /tmp, `nearby` (may be NULL), /var/tmp, the current folder and /dev/shm
 * that is on a disk and has room for `likely_size`. Failing that, room counts for more than being on
 * a disk. If no folder can be written, the file is plain memory. */
gcd_temporary gcd_temporary_anywhere(const char *nearby, uint64_t likely_size);

/* The descriptor alone of gcd_temporary_in. */
int gcd_temporary_file(const char *folder);
/* A new private file with a random name, for file systems that have no unnamed files. The caller
 * frees *path, which is NULL on failure. */
int gcd_open_randomly_named(const char *folder, char **path);
int gcd_open_unnamed(const char *folder);

#endif
