/* Times the walk of malloc on a child that holds a gigabyte in blocks of one size, each pointing at the one
 * before. Usage: malloc-walk BLOCK_SIZE */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/sources/malloc/blocks.h"

#define TOTAL ((size_t)1 << 30)

static void *volatile last;

static _Noreturn void hold_blocks(size_t size)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t total = 0; total < TOTAL; total += size + 16) {
        void **block = malloc(size);
        if (!block)
            _exit(1);
        *(void **)memset(block, 1, size) = last;
        last = block;
    }
    _exit(raise(SIGSTOP));
}

static size_t read_child(void *pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {.iov_base = bytes, .iov_len = size}, there = {.iov_len = size};
    memcpy(&there.iov_base, &address, sizeof there.iov_base);
    ssize_t count = process_vm_readv(*(pid_t *)pid, &here, 1, &there, 1, 0);
    return count > 0 ? (size_t)count : 0;
}

int main(int argc, char **argv)
{
    size_t size = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    pid_t child = size >= sizeof(void *) ? fork() : -1;
    if (child == 0)
        hold_blocks(size);
    static gcd_malloc heaps;
    heaps.areas = (gcd_areas){.read = read_child, .context = &child};
    if (child < 0 || waitpid(child, NULL, WUNTRACED) != child || !gcd_areas_of_process(&heaps.areas, child))
        return 2;
    uint64_t start = ep_now_ns();
    gcd_malloc_scan(&heaps, NULL, 0, &(gcd_malloc_limits){.memory_bytes = UINT64_MAX});
    uint64_t scanned = ep_now_ns();
    gcd_malloc_link(&heaps);
    if (heaps.detail < GCD_NATIVE_UNREFERENCED)
        return fprintf(stderr, "%s\n", heaps.remark) != 0;
    gcd_malloc_assign(&heaps);
    printf("malloc     blocks of %zu bytes: %.2f s a GB in the pause, %.2f s after it; %.0f MB\n", size,
           (double)(scanned - start) / 1e9, (double)(ep_now_ns() - scanned) / 1e9,
           (double)heaps.memory_bytes / 1e6);
    return 0;
}
