/* Ahead-of-time code, which on Debian is most of the class library. Having Mono announce each such method
 * as it loads would slow every start by several percent. So they are looked up, and reported, only once they
 * have turned up in a stack. */
#ifndef GCMONO_PRECOMPILED_H
#define GCMONO_PRECOMPILED_H

#include <stdbool.h>

/* Notes the start of any method in a stack. True if it is new. Safe in a signal handler. */
bool gcmono_precompiled_note(const void *code);

/* Reports the precompiled methods among those noted since the last call. Needs a thread that Mono knows. */
void gcmono_precompiled_report(void);

#endif
