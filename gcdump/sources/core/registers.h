/* A stopped thread's general registers, laid out as in a core's NT_PRSTATUS note and as ptrace gives them. */
#ifndef GCD_REGISTERS_H
#define GCD_REGISTERS_H

#include <stdint.h>

#define GCD_X64_REGISTERS 27U
#define GCD_ARM64_REGISTERS 34U

typedef struct gcd_registers {
    uint32_t thread_id;
    uint32_t count; /* Tells the architecture. */
    uint64_t values[GCD_ARM64_REGISTERS];
} gcd_registers;

static inline uint64_t gcd_stack_pointer(const gcd_registers *registers)
{
    return registers->values[registers->count == GCD_X64_REGISTERS ? 19 : 31];
}

#endif
