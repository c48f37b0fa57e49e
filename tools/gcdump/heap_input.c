#include "tools/gcdump/heap_input.h"

#include "tools/gcdump/console.h"

exit_status load_dump_or_target(const arguments *arguments, unsigned extras, gcd_heap *heap)
{
    if (target_given(arguments) == (arguments->operand_count > 0))
        return fail_usage(arguments, "give either a dump or a process (-p PID)");
    return target_given(arguments) ? load_target(arguments, extras, heap)
                                   : load_dump(arguments, arguments->operands[0], extras, heap);
}
