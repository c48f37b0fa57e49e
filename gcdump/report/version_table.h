/* A fleet's versions side by side, in the words that the terminal, Markdown and the page all show. */
#ifndef GCD_VERSION_TABLE_H
#define GCD_VERSION_TABLE_H

#include "gcdump/analysis/fleet/fleet.h"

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
