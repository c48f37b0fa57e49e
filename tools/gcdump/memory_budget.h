/* Keeps a command that reads files within the memory that is free in its cgroup, where it may share a limit
 * with a service. */
#ifndef CLI_MEMORY_BUDGET_H
#define CLI_MEMORY_BUDGET_H

/* From now on the process ends with EXIT_FAILED, and gives the figures, rather than pass its room. Call it
 * while there is no second thread. It does nothing where no cgroup can limit us. */
void memory_budget_start(void);

/* If memory runs out after all, the kernel then picks us, unless a service alone is about as large as the
 * limit. */
void volunteer_for_oom_kill(void);

#endif
