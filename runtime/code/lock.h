/* The one lock over the registries and perf's files. Nothing that waits for a client or calls the host
 * happens under it, and it is never taken while the world is stopped. A fork leaves it usable. */
#ifndef GCRT_CODE_LOCK_H
#define GCRT_CODE_LOCK_H

void gcrt_code_lock(void);
void gcrt_code_unlock(void);

#endif
