/* What every command that writes a .gcdump shares. */
#ifndef CLI_DUMP_OUTPUT_H
#define CLI_DUMP_OUTPUT_H

/* What -o means, as for dotnet-gcdump: the path gains ".gcdump" if it lacks it, unless it is "-", a pipe
 * or a device. The caller frees it; NULL when out of memory. */
char *dump_output_path(const char *given);

#endif
