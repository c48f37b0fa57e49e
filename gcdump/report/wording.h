/* Findings in the words that several outputs share. */
#ifndef GCD_REPORT_WORDING_H
#define GCD_REPORT_WORDING_H

#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/analysis/leaks/leaks.h"

/* A suspect as people read it: captioned lines, which the terminal and Markdown each lay out in their own
 * way. The text is not escaped. */

typedef enum gcd_line_kind {
    GCD_LINE_WORDS,
    GCD_LINE_NAMES,  /* Words among which are names, which may be too long for a line. */
    GCD_LINE_HOLDER, /* The same, and the one to look at first. */
    GCD_LINE_PATH,
    GCD_LINE_OTHER_PATH,
    /* These have no text, and stand for the suspect's member of that name. */
    GCD_LINE_PARTS,
    GCD_LINE_LIBRARY,
    GCD_LINE_SAMPLES,
} gcd_line_kind;

/* It borrows all. */
typedef struct gcd_suspect_line {
    const char *caption; /* "" goes on from the line before. */
    gcd_line_kind kind;
    const char *text;
    const gcd_path *path;
    size_t holder; /* A step of the path. */
} gcd_suspect_line;

typedef struct gcd_line_writer {
    bool is_for_ticket; /* Growth has its rate, and of a series only the ends. */
    bool (*write)(void *context, const gcd_suspect *suspect, const gcd_suspect_line *line);
    void *context;
} gcd_line_writer;

/* All lines below the heading that have something to say. False if the writer fails, or out of memory. */
bool gcd_write_suspect(const gcd_suspect *suspect, const gcd_line_writer *writer);
/* For a finding in brief: its growth, or with one dump its size. */
void gcd_put_suspect_amount(ep_buffer *out, const gcd_suspect *suspect, const gcd_line_writer *writer);

/* A fleet's versions side by side, in the words that the terminal, Markdown and the page all show. */

#define GCD_VERSION_COLUMNS 4
#define GCD_VERSION_ROWS 10

typedef struct gcd_version_row {
    const char *title;
    char cells[GCD_VERSION_COLUMNS][80];
} gcd_version_row;

/* It borrows from the fleet. Of many versions and findings it has the first. */
typedef struct gcd_version_table {
    const char *versions[GCD_VERSION_COLUMNS];
    gcd_version_row rows[GCD_VERSION_ROWS];
    size_t column_count, row_count;
} gcd_version_table;

gcd_version_table gcd_tabulate_versions(const gcd_fleet *fleet);

#endif
