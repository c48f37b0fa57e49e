/* measure LOG PROGRAM [ARGUMENT...] runs a program and appends its wall seconds, CPU seconds and peak
 * resident kilobytes to LOG. time(1) counts in hundredths of a second, too coarse for `gcdump ps`. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void)fputs("usage: measure LOG PROGRAM [ARGUMENT...]\n", stderr);
        return 2;
    }
    uint64_t start = ep_now_ns();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) != child) {
        perror("measure");
        return 1;
    }
    double wall = (double)(ep_now_ns() - start) / 1e9;
    FILE *log = fopen(argv[1], "a");
    if (log)
        (void)fprintf(log, "%.6f %.6f %ld\n", wall, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
                      usage.ru_maxrss);
    if (!log || fclose(log) != 0) {
        perror(argv[1]);
        return 1;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
