/* Paths as the commands print them. */
#ifndef CLI_PATH_OUTPUT_H
#define CLI_PATH_OUTPUT_H

#include "gcdump/analysis/paths/path.h"
#include "gcdump/report/table/emit.h"
#include "tools/gcdump/command.h"

#define WHOLE_NAME 100000 /* A width at which a name loses only the framework's namespaces. */

/* As result_open, for a result that is paragraphs rather than a table: unless --wide is given, it
 * keeps to 80 columns even in a file or a pipe. */
gcd_emitter *prose_open(const arguments *arguments, size_t table_rows);

/* Takes the text, and prints it after a caption, wrapped to hang below itself. False when out of memory. */
bool emit_captioned(gcd_emitter *emitter, gcd_style style, const char *caption, ep_buffer *text);

/* Prints "static Clock.Tick -> EventHandler -> ..." after a caption, breaking lines between steps. It begins
 * at its last singleton, if it has one. The steps from there to `first_shown` are only counted. False when
 * out of memory. */
bool emit_path(gcd_emitter *emitter, const char *caption, const gcd_path *path, size_t first_shown);
/* The same from step `start`, which is 0 or a singleton. */
bool emit_path_from(gcd_emitter *emitter, const char *caption, const gcd_path *path, size_t start,
                    size_t first_shown);

/* A path as the "steps" of a row in the machine formats. */
typedef struct step_list {
    gcd_list list;
    gcd_value *cells;
    char *root_name;
} step_list;

/* It borrows from the path. False when out of memory; free it either way. */
bool step_list_make(step_list *steps, const gcd_path *path, gcd_format format);
void step_list_free(step_list *steps);

/* Names of fields and methods in a table. */

typedef struct member_name {
    char text[1024];
} member_name;

/* A cell for "static Shop.Cache.Entries (key)" or "Shop.Warehouse.Reserve" in `width` columns; 0 is no limit.
 * A table would take the class for a namespace and drop it, so this shortens the class alone. The cell
 * borrows the name or the storage. */
gcd_value member_cell(const char *name, size_t width, member_name *storage);

#endif
