#include "gcdump/process/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"

static bool lists(char *names, const char *controller)
{
    for (const char *name; (name = strsep(&names, ","));) {
        if (strcmp(name, controller) == 0)
            return true;
    }
    return false;
}

static const char *without_lone_slash(const char *path)
{
    return strcmp(path, "/") == 0 ? "" : path;
}

static bool lies_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    return strncmp(path, top, length) == 0 && (path[length] == '\0' || path[length] == '/') &&
           strncmp(path + length, "/..", 3) != 0;
}

/* Where both versions are mounted, a controller is version 1's if that lists it. */
static bool read_membership(const char *process_folder, const char *controller, gcd_cgroup *group)
{
    char *lines = gcd_read_text(NULL, "%s/cgroup", process_folder);
    *group = (gcd_cgroup){0};
    for (char *rest = lines, *line; group->version != 1 && (line = strsep(&rest, "\n"));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !lists(controllers, controller)))
            continue;
        group->version = *controllers ? 1 : 2;
        (void)snprintf(group->path, sizeof group->path, "%s", without_lone_slash(line));
    }
    free(lines);
    return group->version != 0;
}

/* mountinfo writes a space or a backslash as three octal digits, and systemd's names hold backslashes. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return text;
}

static bool use_mount(char *line, const char *controller, gcd_cgroup *group)
{
    enum {
        MOUNTED_PART = 3,
        MOUNT_POINT,
        MOUNT_FIELDS = MOUNT_POINT + 2
    };
    enum {
        TYPE,
        OPTIONS = 2,
        SYSTEM_FIELDS
    };
    char *mount[MOUNT_FIELDS];
    char *system[SYSTEM_FIELDS];
    char *dash = strstr(line, " - ");
    if (!dash || gcd_split_fields(dash + 3, system, SYSTEM_FIELDS) < SYSTEM_FIELDS ||
        gcd_split_fields(line, mount, MOUNT_FIELDS) < MOUNT_FIELDS)
        return false;
    if (strcmp(system[TYPE], group->version == 1 ? "cgroup" : "cgroup2") != 0 ||
        (group->version == 1 && !lists(system[OPTIONS], controller)))
        return false;
    const char *top = without_lone_slash(unescape(mount[MOUNTED_PART]));
    group->mount_depth = strlen(top);
    if (!lies_within(group->path, top) ||
        snprintf(group->mount, PATH_MAX, "%s", unescape(mount[MOUNT_POINT])) >= PATH_MAX)
        return false;
    int folder = gcd_open_in_root(group->root, group->mount, O_PATH | O_DIRECTORY, NULL);
    if (folder >= 0)
        close(folder);
    return folder >= 0;
}

/* Looks among the mounts of one process, whose files lie below `root`. */
static bool find_mount(const char *process_folder, const char *root, const char *controller,
                       gcd_cgroup *group)
{
    char *lines = gcd_read_text(NULL, "%s/mountinfo", process_folder);
    bool found = false;
    (void)snprintf(group->root, sizeof group->root, "%s", root);
    for (char *rest = lines, *line; !found && (line = strsep(&rest, "\n"));)
        found = use_mount(line, controller, group);
    free(lines);
    return found;
}

bool gcd_cgroup_find(const char *proc, pid_t pid, const char *controller, gcd_cgroup *group)
{
    char our_folder[PATH_MAX / 2];
    char folder[PATH_MAX / 2];
    char root[PATH_MAX];
    (void)snprintf(our_folder, sizeof our_folder, "%s/self", proc);
    (void)snprintf(folder, sizeof folder, pid ? "%s/%d" : "%s/self", proc, pid);
    (void)snprintf(root, sizeof root, "%s/root", folder);
    /* From a container beside the process's own, its cgroup shows only among its own mounts. */
    return read_membership(folder, controller, group) &&
           (find_mount(our_folder, "/", controller, group) || find_mount(folder, root, controller, group));
}

bool gcd_cgroup_go_up(gcd_cgroup *group)
{
    char *last_part = strrchr(group->path + group->mount_depth, '/');
    if (last_part)
        *last_part = '\0';
    return last_part != NULL;
}

bool gcd_cgroup_contains(const gcd_cgroup *group, const gcd_cgroup *member)
{
    return member->version == group->version && lies_within(member->path, group->path);
}

char *gcd_cgroup_text(const gcd_cgroup *group, const char *file)
{
    char path[3 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s/%s", group->mount, group->path + group->mount_depth, file);
    return gcd_take_text(gcd_open_in_root(group->root, path, O_RDONLY, NULL), NULL);
}

uint64_t gcd_cgroup_number(const gcd_cgroup *group, const char *file)
{
    char *text = gcd_cgroup_text(group, file);
    uint64_t number = text && *text != '-' ? strtoull(text, NULL, 10) : 0;
    free(text);
    return number;
}

static double own_cpu_quota(const gcd_cgroup *group)
{
    uint64_t allowed = gcd_cgroup_number(group, group->version == 1 ? "cpu.cfs_quota_us" : "cpu.max");
    char *text = gcd_cgroup_text(group, group->version == 1 ? "cpu.cfs_period_us" : "cpu.max");
    const char *last_word = text && strchr(text, ' ') ? strchr(text, ' ') : text;
    uint64_t period = last_word ? strtoull(last_word, NULL, 10) : 0;
    free(text);
    return period ? (double)allowed / (double)period : 0;
}

double gcd_cpu_quota(const char *proc, pid_t pid)
{
    gcd_cgroup group;
    double tightest = 0;
    for (bool more = gcd_cgroup_find(proc, pid, "cpu", &group); more; more = gcd_cgroup_go_up(&group)) {
        double quota = own_cpu_quota(&group);
        if (quota > 0 && (tightest == 0 || quota < tightest))
            tightest = quota;
    }
    return tightest;
}
