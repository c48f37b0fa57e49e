/* Turns the paths that a person gave into the files of a series, in order and each once. */
#ifndef GCD_SERIES_FILES_H
#define GCD_SERIES_FILES_H

#include <sys/stat.h>

#include "gcdump/analysis/compare/series.h"
#include "gcdump/sources/unpack/input.h"

typedef struct gcd_series_file {
    char *path;
    size_t position; /* As given. */
    struct stat status;
    gcd_input input; /* It stays open only where opening it again would be impossible or slow. */
    gcd_process_facts process;
} gcd_series_file;

/* All zero is empty. */
typedef struct gcd_series_files {
    gcd_series_file *items;
    size_t count, capacity;
} gcd_series_files;

/* Says in the series' remarks what it changed. Free the files whatever the result. */
bool gcd_list_series_files(gcd_series_files *files, const char *const *paths, size_t path_count,
                           const gcd_series_options *options, gcd_series *series, ep_error *error);
void gcd_series_files_free(gcd_series_files *files);

/* Use file->input between these two. */
bool gcd_series_file_open(gcd_series_file *file, ep_error *error);
void gcd_series_file_release(const gcd_series_files *files, gcd_series_file *file);

#endif
