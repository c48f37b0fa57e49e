/* Which runtime a process runs, and so how it can be dumped. */
#include "gcdump/process/runtime_kind.h"

#include <dirent.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/error.h"
#include "eventpipe/base/text.h"
#include "eventpipe/ipc/message.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"

/* What the ELF file of a program or library gives away of the runtime in it. */

static gcd_runtime_kind kind_by_export(const char *name)
{
    static const struct {
        const char *symbol;
        gcd_runtime_kind kind;
    } marks[] = {
        {"DotNetRuntimeDebugHeader", GCD_RUNTIME_NATIVE_AOT},
        {"g_dacTable", GCD_RUNTIME_DOTNET},
        {"monovm_initialize", GCD_RUNTIME_DOTNET_MONO},
    };
    for (size_t i = 0; name && i < EP_COUNT_OF(marks); i++) {
        if (strcmp(name, marks[i].symbol) == 0)
            return marks[i].kind;
    }
    return GCD_RUNTIME_UNKNOWN;
}

static gcd_runtime_kind kind_by_exports(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    gcd_runtime_kind kind = GCD_RUNTIME_UNKNOWN;
    GElf_Sym symbol;
    for (int i = 0; kind == GCD_RUNTIME_UNKNOWN && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF)
            kind = kind_by_export(elf_strptr(elf, header->sh_link, symbol.st_name));
    }
    return kind;
}

static Elf_Scn *section_named(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    (void)elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

/* Without EventPipe, the code that names the diagnostics socket is not linked in. */
static bool lacks_socket_name(Elf *elf)
{
    static const char name[] = "dotnet-diagnostic";
    GElf_Shdr header;
    Elf_Data *constants = elf_getdata(section_named(elf, ".rodata", &header), NULL);
    return constants && constants->d_buf && !memmem(constants->d_buf, constants->d_size, name, strlen(name));
}

static gcd_image_marks inspect_sections(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *exports = section_named(elf, ".dynsym", &header);
    gcd_image_marks marks = {.kind = exports ? kind_by_exports(elf, exports, &header) : GCD_RUNTIME_UNKNOWN};
    /* A library, or a program linked with other exports, still has the section of compiled C#. */
    if (marks.kind == GCD_RUNTIME_UNKNOWN && section_named(elf, "__managedcode", &header))
        marks.kind = GCD_RUNTIME_NATIVE_AOT;
    marks.lacks_eventpipe = marks.kind == GCD_RUNTIME_NATIVE_AOT && lacks_socket_name(elf);
    return marks;
}

/* The same for a descriptor, which it closes. It accepts -1. */
static gcd_image_marks inspect_image_file(int fd)
{
    if (fd < 0)
        return (gcd_image_marks){0};
    (void)elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    gcd_image_marks marks = elf_kind(elf) == ELF_K_ELF ? inspect_sections(elf) : (gcd_image_marks){0};
    (void)elf_end(elf);
    close(fd);
    return marks;
}

gcd_image_marks gcd_inspect_image(const char *path)
{
    return inspect_image_file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

/* Which runtime a process runs, and so how it can be dumped. */

static void set_runtime(gcd_process_runtime *runtime, gcd_runtime_kind kind, const char *label)
{
    *runtime = (gcd_process_runtime){.kind = kind};
    (void)snprintf(runtime->label, sizeof runtime->label, "%s", label);
}

/* The version may be "", and ends where a path or build metadata goes on. */
static void set_dotnet_version(gcd_process_runtime *runtime, const char *version)
{
    char *rest = NULL;
    runtime->major = (unsigned)strtoul(version, &rest, 10);
    const char *last_dot = *rest == '.' ? strchr(rest + 1, '.') : NULL;
    runtime->patch = last_dot ? (unsigned)strtoul(last_dot + 1, NULL, 10) : 0;
    const char *flavour = runtime->kind == GCD_RUNTIME_NATIVE_AOT    ? " (NativeAOT)"
                          : runtime->kind == GCD_RUNTIME_DOTNET_MONO ? " (Mono)"
                                                                     : "";
    const char *gap = !*version ? "" : runtime->major < 5 ? " Core " : " ";
    (void)snprintf(runtime->label, sizeof runtime->label, ".NET%s%.*s%s", gap, (int)strcspn(version, "/+\n"),
                   version, flavour);
}

static void set_dotnet(gcd_process_runtime *runtime, gcd_image_marks marks)
{
    *runtime = (gcd_process_runtime){.kind = marks.kind, .lacks_eventpipe = marks.lacks_eventpipe};
    set_dotnet_version(runtime, "");
}

/* Looks into each mapped file of code whose path holds `part`, up to the first that is a runtime. */
static gcd_image_marks inspect_mapped_files(pid_t pid, const char *maps, const char *part)
{
    gcd_image_marks marks = {0};
    for (const char *code = maps; !marks.kind && code && (code = strstr(code + 1, " r-xp "));) {
        const char *name = code + strcspn(code, "/\n");
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s", (int)strcspn(name, "\n"), name);
        if (*name == '/' && strstr(path, part))
            marks = inspect_image_file(gcd_open_in_process(pid, path, O_RDONLY, NULL));
    }
    return marks;
}

/* The runtime looks for it beside its own library. Of a library that is gone we cannot tell. */
static bool lacks_createdump(pid_t pid, const char *maps)
{
    const char *end = strstr(maps, "/libcoreclr.so\n"), *line = end;
    while (line && line > maps && line[-1] != '\n')
        line--;
    if (!line)
        return false;
    char path[PATH_MAX];
    const char *folder = strchr(line, '/');
    (void)snprintf(path, sizeof path, "%.*s", (int)(end - folder), folder);
    int fd = gcd_open_in_process(pid, path, O_PATH | O_DIRECTORY, NULL);
    struct stat program;
    bool lacks = fd >= 0 && (fstatat(fd, "createdump", &program, AT_SYMLINK_NOFOLLOW) != 0 ||
                             !(program.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)));
    if (fd >= 0)
        close(fd);
    return lacks;
}

/* .NET's Mono is shipped under CoreCLR's file name too. */
static void inspect_coreclr_library(pid_t pid, const char *maps, gcd_process_runtime *runtime)
{
    static const char framework_folder[] = "/Microsoft.NETCore.App/";
    bool is_mono = inspect_mapped_files(pid, maps, "/libcoreclr.so").kind == GCD_RUNTIME_DOTNET_MONO;
    set_dotnet(runtime, (gcd_image_marks){.kind = is_mono ? GCD_RUNTIME_DOTNET_MONO : GCD_RUNTIME_DOTNET});
    runtime->is_library = true;
    runtime->lacks_createdump = lacks_createdump(pid, maps);
    const char *framework = strstr(maps, framework_folder);
    if (framework)
        set_dotnet_version(runtime, framework + strlen(framework_folder));
}

static void inspect_libraries(pid_t pid, const char *maps, gcd_process_runtime *runtime)
{
    if (strstr(maps, "/libmono-profiler-gcdump.so"))
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST, "Mono");
    else if (strstr(maps, "/libcoreclr.so"))
        inspect_coreclr_library(pid, maps, runtime);
    else if (strstr(maps, "/mono-sgen") || strstr(maps, "/libmonosgen-2.0.so"))
        set_runtime(runtime, GCD_RUNTIME_PLAIN_MONO, "Mono");
}

typedef struct thread_marks {
    bool dotnet, server_gc, sgen, own;
} thread_marks;

/* Threads give away a runtime that is linked into the program, and anyone may read their names. */
static thread_marks inspect_threads(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    thread_marks marks = {0};
    DIR *threads = opendir(path);
    if (!threads)
        return marks;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        char *name = gcd_read_text(NULL, "%s/%s/comm", path, thread->d_name);
        if (!name)
            continue;
        marks.dotnet |= ep_starts_with(name, ".NET ");
        marks.server_gc |= ep_starts_with(name, ".NET Server GC");
        marks.sgen |= ep_starts_with(name, "SGen worker");
        marks.own |= ep_starts_with(name, "gcdump-") && strtol(thread->d_name, NULL, 10) != pid;
        free(name);
    }
    closedir(threads);
    return marks;
}

static void inspect_program(pid_t pid, const char *maps, gcd_process_runtime *runtime)
{
    thread_marks threads = inspect_threads(pid);
    if (threads.own) {
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST, threads.sgen ? "Mono" : "gcdump host");
        return;
    }
    char executable[32];
    (void)snprintf(executable, sizeof executable, "/proc/%d/exe", pid);
    gcd_image_marks marks = gcd_inspect_image(executable);
    if (!marks.kind && threads.dotnet)
        marks = inspect_mapped_files(pid, maps, "/");
    bool guessed = !marks.kind && threads.dotnet;
    if (guessed)
        marks.kind = threads.sgen ? GCD_RUNTIME_DOTNET_MONO : GCD_RUNTIME_DOTNET;
    if (marks.kind)
        set_dotnet(runtime, marks);
    else if (threads.sgen)
        set_runtime(runtime, GCD_RUNTIME_PLAIN_MONO, "Mono");
    runtime->server_gc = threads.server_gc;
    runtime->guessed = guessed;
}

void gcd_runtime_inspect(pid_t pid, gcd_process_runtime *runtime)
{
    set_runtime(runtime, GCD_RUNTIME_UNKNOWN, "");
    char *maps = gcd_read_text(NULL, "/proc/%d/maps", pid);
    if (maps)
        inspect_libraries(pid, maps, runtime);
    if (runtime->kind == GCD_RUNTIME_UNKNOWN)
        inspect_program(pid, maps, runtime);
    free(maps);
}

/* CoreCLR puts its entry assembly into the command line that it reports, and NativeAOT has none. With no
 * thread in sight, the GC may be either. */
static void guess_native_aot(gcd_process_runtime *runtime, const char *command_line)
{
    bool is_open =
        runtime->kind == GCD_RUNTIME_UNKNOWN || (runtime->kind == GCD_RUNTIME_DOTNET && runtime->guessed);
    if (!is_open || !*command_line || strcasestr(command_line, ".dll") || strcasestr(command_line, ".exe"))
        return;
    runtime->server_gc |= runtime->kind == GCD_RUNTIME_UNKNOWN;
    runtime->kind = GCD_RUNTIME_NATIVE_AOT;
    runtime->guessed = true;
}

void gcd_runtime_learn(gcd_process_runtime *runtime, const char *version, const char *command_line)
{
    if (ep_starts_with(version, EP_IPC_OWN_HOST_PREFIX)) {
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST, version);
    } else if (*version != '\0') {
        /* Stock Mono does not answer, so one that does is .NET's. */
        if (runtime->kind == GCD_RUNTIME_PLAIN_MONO)
            runtime->kind = GCD_RUNTIME_DOTNET_MONO;
        else if (runtime->kind == GCD_RUNTIME_OWN_HOST)
            runtime->kind = GCD_RUNTIME_UNKNOWN;
        guess_native_aot(runtime, command_line);
        set_dotnet_version(runtime, version);
    }
}
