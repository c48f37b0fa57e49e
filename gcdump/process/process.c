#include "gcdump/process/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/command_line.h"
#include "gcdump/base/remedies.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"

#define HOST_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* The line holds one number for each PID namespace, the innermost last. */
static void read_namespaces(const char *status, gcd_process *process)
{
    const char *numbers = gcd_keyed_text(status, "NSpid");
    unsigned depth = 0;
    for (char *end = NULL; numbers && *numbers >= '0' && *numbers <= '9';
         numbers = end + strspn(end, "\t ")) {
        process->inner_pid = (pid_t)strtol(numbers, &end, 10);
        process->namespace_depth = depth++;
    }
}

bool gcd_process_read(pid_t pid, gcd_process *process)
{
    char *status = gcd_read_text(NULL, "/proc/%d/status", pid);
    if (!status)
        return false;
    const char *state = gcd_keyed_text(status, "State");
    const char *name = gcd_keyed_text(status, "Name");
    const char *capabilities = gcd_keyed_text(status, "CapEff");
    uint64_t rss_kb = gcd_keyed_number(status, "VmRSS");
    uint64_t anonymous_kb = gcd_keyed_text(status, "RssAnon") ? gcd_keyed_number(status, "RssAnon") : rss_kb;
    *process = (gcd_process){
        .pid = pid,
        .inner_pid = pid,
        .leader = (pid_t)gcd_keyed_number(status, "Tgid"),
        .parent = (pid_t)gcd_keyed_number(status, "PPid"),
        .user = (uid_t)gcd_keyed_number(status, "Uid"),
        .group = (gid_t)gcd_keyed_number(status, "Gid"),
        .capabilities = capabilities ? strtoull(capabilities, NULL, 16) : 0,
        .tracer = (pid_t)gcd_keyed_number(status, "TracerPid"),
        .thread_count = (uint32_t)gcd_keyed_number(status, "Threads"),
        .rss_bytes = rss_kb * 1024,
        .file_rss_bytes = gcd_keyed_number(status, "RssFile") * 1024,
        .writable_bytes = gcd_keyed_number(status, "VmData") * 1024,
        .private_bytes = (anonymous_kb + gcd_keyed_number(status, "VmSwap")) * 1024,
    };
    read_namespaces(status, process);
    if (state)
        process->state = *state;
    if (name)
        (void)snprintf(process->name, sizeof process->name, "%.*s", (int)strcspn(name, "\n"), name);
    free(status);
    return true;
}

bool gcd_process_list(gcd_process **processes, size_t *count, ep_error *error)
{
    *processes = NULL;
    *count = 0;
    DIR *folder = access("/proc/self", F_OK) == 0 ? opendir("/proc") : NULL;
    if (!folder) {
        ep_error_set(error, EP_E_NOT_FOUND, "cannot list processes, because /proc is not mounted");
        return gcd_advise(error, GCD_TRY_PORT, "mount it, or {}");
    }
    size_t capacity = 0;
    bool fits = true;
    for (const struct dirent *entry; fits && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        gcd_process process;
        if (pid <= 0 || !gcd_process_read(pid, &process))
            continue;
        fits = ep_array_reserve(processes, &capacity, *count + 1, sizeof process);
        if (fits)
            (*processes)[(*count)++] = process;
    }
    closedir(folder);
    if (fits)
        return true;
    free(*processes);
    return ep_fail_memory(error, "the list of processes");
}

char *gcd_process_variable(pid_t pid, const char *name)
{
    size_t size = 0;
    char *variables = gcd_read_text(&size, "/proc/%d/environ", pid);
    char *value = NULL;
    size_t length = strlen(name);
    for (size_t at = 0; variables && at < size; at += strlen(variables + at) + 1) {
        if (strncmp(variables + at, name, length) == 0 && variables[at + length] == '=') {
            value = strdup(variables + at + length + 1);
            break;
        }
    }
    free(variables);
    return value;
}

void gcd_process_host_name(pid_t pid, char *name, size_t size)
{
    char namespace[32], *own = NULL;
    (void)snprintf(namespace, sizeof namespace, "/proc/%d/ns/uts", pid);
    if (pid != 0 && access(namespace, F_OK) == 0 && !gcd_same_file(namespace, "/proc/self/ns/uts")) {
        own = gcd_process_variable(pid, "HOSTNAME");
        own = own ? own : gcd_take_text(gcd_open_in_process(pid, "/etc/hostname", O_RDONLY, NULL), NULL);
    }
    memset(name, 0, size);
    if (own)
        (void)snprintf(name, size, "%.*s", (int)strspn(own, HOST_NAME_LETTERS), own);
    if (!*name)
        (void)gethostname(name, size - 1);
    free(own);
}

uint64_t gcd_age_ms(uint64_t start_ticks)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    uint64_t start_ms = start_ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    return start_ticks != 0 && now_ms > start_ms ? now_ms - start_ms : 0;
}

static bool is_launcher(const char *name)
{
    return strcmp(name, "dotnet") == 0 || strcmp(name, "mono") == 0 || strcmp(name, "mono-sgen") == 0;
}

/* `words` holds `size` bytes of words that each end in a NUL. */
static void name_program(const char *words, size_t size, char *name, size_t name_size)
{
    (void)snprintf(name, name_size, "%s", basename(words));
    if (!is_launcher(name))
        return;
    for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
        const char *file = basename(words + at);
        const char *extension = strrchr(file, '.');
        if (extension && (strcmp(extension, ".dll") == 0 || strcmp(extension, ".exe") == 0)) {
            (void)snprintf(name, name_size, "%.*s", (int)(extension - file), file);
            return;
        }
    }
}

static void replace_bytes(char *bytes, size_t size, char from, char to)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == from)
            bytes[i] = to;
    }
}

static void join_words(const char *words, size_t size, char *line, size_t capacity)
{
    size = size < capacity ? size : capacity - 1;
    memcpy(line, words, size);
    replace_bytes(line, size, '\0', ' ');
    line[size] = '\0';
}

void gcd_name_command_line(const char *command_line, char *name, size_t size)
{
    char words[4096];
    (void)snprintf(words, sizeof words, "%s", command_line);
    size_t length = ep_cut_arguments(words, strlen(words), ' ');
    replace_bytes(words, length, ' ', '\0');
    name_program(words, length, name, size);
}

void gcd_process_program(const gcd_process *process, gcd_program *program)
{
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    ssize_t length = readlink(link, program->executable, sizeof program->executable - 1);
    program->executable[length > 0 ? length : 0] = '\0';

    size_t size = 0;
    char *words = gcd_read_text(&size, "/proc/%d/cmdline", process->pid);
    (void)snprintf(program->name, sizeof program->name, "%s", process->name);
    *program->command_line = *program->bare_command_line = '\0';
    if (words && *words) {
        /* A process that rewrites its title puts all its arguments in the first word. */
        if (strchr(words, ' ') && strcmp(basename(words), basename(program->executable)) != 0)
            replace_bytes(words, size, ' ', '\0');
        join_words(words, size - 1, program->command_line, sizeof program->command_line);
        size = ep_cut_arguments(words, size, '\0');
        name_program(words, size, program->name, sizeof program->name);
        join_words(words, size, program->bare_command_line, sizeof program->bare_command_line);
    }
    free(words);
}

/* Not getpwuid, which a static program cannot use: it loads libraries. */
gcd_user_name gcd_name_user(uid_t user)
{
    gcd_user_name name;
    (void)snprintf(name.text, sizeof name.text, "%u", user);
    char *accounts = gcd_read_text(NULL, "/etc/passwd");
    for (char *rest = accounts, *line; (line = strsep(&rest, "\n"));) {
        const char *account = strsep(&line, ":");
        (void)strsep(&line, ":");
        const char *number = strsep(&line, ":");
        if (number && strcmp(number, name.text) == 0) {
            (void)snprintf(name.text, sizeof name.text, "%s", account);
            break;
        }
    }
    free(accounts);
    return name;
}

/* Learns how a process ended, though it is not our child. */

/* PIDFD_GET_INFO, which tells the exit status from Linux 6.15 on. */
typedef struct pidfd_answer {
    uint64_t mask;
    uint8_t identity[52];
    int32_t status;
} pidfd_answer;
#define ASK_PIDFD _IOWR(0xFF, 11, pidfd_answer)
#define ASK_FOR_EXIT 8U

/* Frees the text. */
static int64_t kills_in(char *text)
{
    int64_t kills = gcd_keyed_text(text, "oom_kill") ? (int64_t)gcd_keyed_number(text, "oom_kill") : -1;
    free(text);
    return kills;
}

static int64_t group_kills(const ep_cgroup *group)
{
    if (group->version == 0)
        return -1;
    return kills_in(gcd_cgroup_text(group, group->version == 1 ? "memory.oom_control" : "memory.events"));
}

static int64_t machine_kills(void)
{
    return kills_in(gcd_read_text(NULL, "/proc/vmstat"));
}

void gcd_exit_watch_open(gcd_exit_watch *watch, pid_t pid)
{
    watch->pid = pid;
    watch->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!gcd_cgroup_find("/proc", pid, "memory", &watch->group))
        watch->group.version = 0;
    gcd_exit_watch_renew(watch);
}

void gcd_exit_watch_renew(gcd_exit_watch *watch)
{
    watch->group_kills = group_kills(&watch->group);
    watch->machine_kills = machine_kills();
}

void gcd_exit_watch_wait(const gcd_exit_watch *watch, int milliseconds)
{
    (void)poll(&(struct pollfd){.fd = watch->pidfd, .events = POLLIN}, 1, milliseconds);
}

void gcd_exit_watch_close(gcd_exit_watch *watch)
{
    if (watch->pidfd >= 0)
        close(watch->pidfd);
    watch->pidfd = -1;
}

/* Until its parent has reaped a process, the status is the last field of its stat file. That reads 0 for
 * those who may not see it, so 0 says nothing. */
static bool status_of_zombie(pid_t pid, int *status)
{
    char *line = gcd_read_text(NULL, "/proc/%d/stat", pid);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    *status = name_end && strncmp(name_end, ") Z", 3) == 0 ? (int)strtol(strrchr(line, ' '), NULL, 10) : 0;
    free(line);
    return *status != 0;
}

static bool read_status(const gcd_exit_watch *watch, int *status)
{
    if (status_of_zombie(watch->pid, status))
        return true;
    pidfd_answer answer = {.mask = ASK_FOR_EXIT};
    bool known = ioctl(watch->pidfd, ASK_PIDFD, &answer) == 0 && (answer.mask & ASK_FOR_EXIT);
    *status = answer.status;
    return known;
}

static const char *blame_on_memory(const gcd_exit_watch *watch)
{
    /* A container's cgroup is removed soon after its process. */
    int64_t now = group_kills(&watch->group);
    bool by_group = now >= 0 && watch->group_kills >= 0;
    if (by_group && now > watch->group_kills)
        return "the kernel killed it for want of memory";
    if (!by_group && watch->machine_kills < 0)
        return "whether the kernel killed it for want of memory cannot be seen from here";
    if (!by_group && machine_kills() > watch->machine_kills)
        return "the kernel killed a process for want of memory meanwhile, most likely this one";
    return NULL;
}

gcd_ending_text gcd_describe_ending(const gcd_exit_watch *watch)
{
    static const char not_for_memory[] = "the kernel did not kill it for want of memory";
    int status = 0;
    bool known = read_status(watch, &status);
    bool may_be_kill = !known || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const char *blame = may_be_kill ? blame_on_memory(watch) : NULL;
    gcd_ending_text ending;
    if (blame || !known)
        (void)snprintf(ending.text, sizeof ending.text, "%s", blame ? blame : not_for_memory);
    else if (WIFSIGNALED(status))
        (void)snprintf(ending.text, sizeof ending.text, "it died of signal %d (%s); %s", WTERMSIG(status),
                       strsignal(WTERMSIG(status)), not_for_memory);
    else
        (void)snprintf(ending.text, sizeof ending.text, "it exited with status %d; %s", WEXITSTATUS(status),
                       not_for_memory);
    return ending;
}
