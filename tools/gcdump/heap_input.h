/* For commands that take either a DUMP or a running process. */
#ifndef CLI_HEAP_INPUT_H
#define CLI_HEAP_INPUT_H

#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/target_input.h"

/* As load_dump. With WITH_CONTENTS, a process whose memory cannot be read gives a warning and no contents. */
exit_status load_dump_or_target(const arguments *arguments, unsigned extras, gcd_heap *heap);

#endif
