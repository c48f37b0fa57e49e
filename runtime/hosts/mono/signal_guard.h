/* Mono marks a thread as being in an async context while it handles a sample, and also while it aborts,
 * interrupts or suspends another thread, as it does at every exit. It aborts the process if a sample finds
 * the mark already set. The guard wraps Mono's signal handler, and lifts the mark for the length of it.
 * That is a write to Mono's private memory, so it is made only in builds of Mono that the tests have run on.
 * In any other the guard drops the sample. */
#ifndef GCMONO_SIGNAL_GUARD_H
#define GCMONO_SIGNAL_GUARD_H

/* While the module loads. */
void gcmono_guard_prepare(void);
/* Call it from each sample. The first few put the guard in place. */
void gcmono_guard_samples(const void *machine_context);

#endif
