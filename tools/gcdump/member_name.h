/* Names of fields and methods in a table. */
#ifndef CLI_MEMBER_NAME_H
#define CLI_MEMBER_NAME_H

#include "gcdump/report/table/emit.h"

typedef struct member_name {
    char text[1024];
} member_name;

/* A cell for "static Shop.Cache.Entries (key)" or "Shop.Warehouse.Reserve" in `width` columns; 0 is no limit.
 * A table would take the class for a namespace and drop it, so this shortens the class alone. The cell
 * borrows the name or the storage. */
gcd_value member_cell(const char *name, size_t width, member_name *storage);

#endif
