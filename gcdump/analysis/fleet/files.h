/* Turns the paths that a person gave into a series of files for each process, and loads such a series. */
#ifndef GCD_FLEET_FILES_H
#define GCD_FLEET_FILES_H

#include <sys/stat.h>

#include "gcdump/analysis/compare/series.h"
#include "gcdump/sources/unpack/input.h"

typedef struct gcd_dump_file {
    char *path;
    size_t position; /* As given. */
    bool is_nested;  /* In an archive, or in a folder below one that was given. */
    size_t series;
    struct stat status;
    gcd_input input; /* It stays open only where opening it again would be impossible or slow. */
    bool may_close;
    uint64_t size; /* Unpacked. */
    gcd_process_facts process;
} gcd_dump_file;

/* One process's, oldest first and each once. */
typedef struct gcd_series_files {
    gcd_dump_file *items;
    size_t count;
} gcd_series_files;

/* All zero is empty. */
typedef struct gcd_dump_files {
    gcd_dump_file *items;
    size_t count, capacity;
    gcd_series_files *series; /* By host, and then by time. */
    size_t series_count;
} gcd_dump_files;

typedef struct gcd_series_options {
    gcd_load_options load;
    gcd_summary_detail earlier_detail, last_detail;
    bool keep_order;        /* Each path is one dump, and they are one series just as they are given. */
    bool without_addresses; /* They will be compared with other processes'. */
} gcd_series_options;

/* A folder stands for the dumps in and below it, and an archive for its members. Gives one series or more.
 * Free the files whatever the result. */
bool gcd_dump_files_list(gcd_dump_files *files, const char *const *paths, size_t path_count,
                         const gcd_series_options *options, ep_error *error);
void gcd_dump_files_free(gcd_dump_files *files);

/* Loads one dump at a time. A dump that lacks type names takes them from the others. `last` is optional, and
 * keeps the last heap. Free the series and that heap whatever the result. Different series may be loaded side
 * by side. */
bool gcd_series_load_files(gcd_series *series, const gcd_series_files *files,
                           const gcd_series_options *options, gcd_heap *last, ep_error *error);

#endif
