/* Names a NativeAOT dump's types and statics from the program's symbols. */
#include "gcdump/sources/nativeaot/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/text.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/types.h"
#include "gcdump/sources/nativeaot/demangle.h"

/* The ELF file that holds a NativeAOT program's symbols: its .dbg, or the program if it is not stripped. */

static Elf_Data *section_data(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    (void)elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        Elf_Data *data = name && strcmp(name, wanted) == 0 ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return data;
    }
    return NULL;
}

static bool begin(gcd_symbol_file *file, int fd)
{
    struct stat status;
    *file = (gcd_symbol_file){0};
    (void)elf_version(EV_CURRENT);
    file->elf = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (elf_kind(file->elf) != ELF_K_ELF)
        return false;
    GElf_Shdr header;
    GElf_Nhdr note;
    size_t name, id;
    Elf_Data *notes = section_data(file->elf, ".note.gnu.build-id", &header);
    if (notes && gelf_getnote(notes, 0, &note, &name, &id) && note.n_descsz <= sizeof file->build_id / 2)
        for (size_t i = 0; i < note.n_descsz; i++)
            (void)snprintf(file->build_id + 2 * i, 3, "%02x", ((const uint8_t *)notes->d_buf)[id + i]);
    return true;
}

static bool classify(const char *name, gcd_symbol *symbol)
{
    static const char type[] = "_ZTV", statics[] = "__GCSTATICS", statics_type[] = "__GCStaticEEType_";
    if (ep_starts_with(name, type)) {
        symbol->kind = GCD_SYMBOL_TYPE;
        symbol->name = name + strlen(type) + strspn(name + strlen(type), "0123456789");
    } else if (ep_starts_with(name, statics_type)) {
        symbol->kind = GCD_SYMBOL_STATICS_TYPE;
        symbol->name = name;
    } else if (ep_starts_with(name, statics) && !strstr(name, "__PreInitData")) {
        symbol->kind = GCD_SYMBOL_STATICS;
        symbol->name = name + strlen(statics);
    }
    return symbol->name && *symbol->name;
}

static int by_offset(const void *left, const void *right)
{
    const gcd_symbol *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

bool gcd_symbol_file_open(gcd_symbol_file *file, int fd, ep_error *error)
{
    if (!begin(file, fd))
        return ep_fail(error, EP_E_MALFORMED,
                       "it is not an ELF file; give the .dbg that was published with the program");
    GElf_Shdr header;
    GElf_Sym found;
    Elf_Data *table = section_data(file->elf, ".symtab", &header);
    for (int i = 0; table && gelf_getsym(table, i, &found); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, found.st_name);
        gcd_symbol symbol = {.offset = found.st_value};
        if (!name || found.st_shndx == SHN_UNDEF || !classify(name, &symbol))
            continue;
        if (!ep_array_reserve(&file->symbols, &file->capacity, file->count + 1, sizeof symbol))
            return ep_fail_memory(error, "the symbols");
        file->symbols[file->count++] = symbol;
    }
    if (file->count)
        qsort(file->symbols, file->count, sizeof *file->symbols, by_offset);
    return true;
}

void gcd_symbol_file_close(gcd_symbol_file *file)
{
    (void)elf_end(file->elf);
    free(file->symbols);
    *file = (gcd_symbol_file){0};
}

/* The process chooses these paths, so no link may lead out of its root. Without openat2 the last part may
 * be no link; either way the file is used only if it has the program's build id. */
static int open_inside(int root, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return fd < 0 && (errno == ENOSYS || errno == EPERM)
               ? openat(root, path + strspn(path, "/"), (int)how.flags | O_NOFOLLOW)
               : fd;
}

/* Returns the descriptor, or closes it and returns -1. */
static int if_it_fits(int fd, const char *build_id, bool *saw_other_build)
{
    gcd_symbol_file file;
    GElf_Shdr header;
    bool has_symbols = begin(&file, fd) && section_data(file.elf, ".symtab", &header);
    bool fits = has_symbols && strcmp(file.build_id, build_id) == 0;
    *saw_other_build |= has_symbols && !fits;
    gcd_symbol_file_close(&file);
    if (!fits && fd >= 0)
        close(fd);
    return fits ? fd : -1;
}

static int find_linked(pid_t pid, const gcd_symbol_file *program, const char *link, bool *saw_other_build)
{
    char path[2 * PATH_MAX], folder[PATH_MAX] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    char *slash = readlink(path, folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    *(slash ? slash : folder) = '\0';
    (void)snprintf(path, sizeof path, "/proc/%d/root", (int)pid);
    int root = open(path, O_PATH | O_CLOEXEC), fd = -1;
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    for (size_t i = 0; fd < 0 && i <= EP_COUNT_OF(places); i++) {
        if (i < EP_COUNT_OF(places))
            (void)snprintf(path, sizeof path, "%s%s/%s%s", places[i][0], folder, places[i][1], link);
        else
            (void)snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", program->build_id,
                           program->build_id + 2);
        fd = if_it_fits(open_inside(root, path), program->build_id, saw_other_build);
    }
    if (root >= 0)
        close(root);
    return fd;
}

int gcd_find_symbol_file(pid_t pid, ep_error *error)
{
    char path[32], link[NAME_MAX + 1] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    int executable = open(path, O_RDONLY | O_CLOEXEC);
    if (executable < 0) {
        (void)ep_fail_errno(error, "cannot open the program of process %d", (int)pid);
        return -1;
    }
    gcd_symbol_file program;
    GElf_Shdr header;
    bool saw_other_build = false,
         is_stripped = !begin(&program, executable) || !section_data(program.elf, ".symtab", &header);
    const Elf_Data *named = section_data(program.elf, ".gnu_debuglink", &header);
    if (named)
        memcpy(link, named->d_buf, named->d_size < NAME_MAX ? named->d_size : NAME_MAX);
    int fd = is_stripped || named ? find_linked(pid, &program, link, &saw_other_build) : -1;
    gcd_symbol_file_close(&program);
    if (fd < 0 && !is_stripped)
        return executable;
    close(executable);
    if (fd < 0)
        ep_error_set(error, EP_E_NOT_FOUND,
                     saw_other_build ? "%s is from another build of the program"
                                     : "%s is not beside the program",
                     *link ? link : "the symbol file");
    return fd;
}

/* A type arrives as "TypeID(0x...)", the offset of its symbol. Each class's statics are one object, whose
 * type says only their layout; but one array holds all those objects, in the order of the classes' symbols.
 */

typedef struct naming {
    gcd_graph *graph;
    gcd_symbol_file file;
    gcd_mangled_names names;
    size_t class_count; /* Those with statics. */
} naming;

static int compare_offset(const void *offset, const void *symbol)
{
    uint64_t a = *(const uint64_t *)offset, b = ((const gcd_symbol *)symbol)->offset;
    return (a > b) - (a < b);
}

static bool wants_symbol(const gcd_type *type)
{
    return ep_starts_with(gcd_stock_name(type), GCD_NAME_IN_SYMBOLS_PREFIX);
}

static const gcd_symbol *symbol_of(const naming *naming, const gcd_type *type)
{
    if (!wants_symbol(type) || naming->file.count == 0)
        return NULL;
    uint64_t offset = strtoull(gcd_stock_name(type) + strlen(GCD_NAME_IN_SYMBOLS_PREFIX), NULL, 16);
    const gcd_symbol *symbol =
        bsearch(&offset, naming->file.symbols, naming->file.count, sizeof *symbol, compare_offset);
    return symbol && symbol->kind != GCD_SYMBOL_STATICS ? symbol : NULL;
}

/* Without a build id to compare, nearly all types must have a symbol: in another build about one in ten does.
 */
static bool fits(const naming *naming, const char *build_id, const char *path, const gcd_observer *observer)
{
    size_t wanted = 0, found = 0;
    for (uint32_t i = 0; i < naming->graph->type_count; i++) {
        wanted += wants_symbol(&naming->graph->types[i]);
        found += symbol_of(naming, &naming->graph->types[i]) != NULL;
    }
    const char *its_id = naming->file.build_id;
    if (wanted == 0)
        gcd_notify(observer, GCD_NOTICE, "%s is not used: the dump is not of a NativeAOT program", path);
    else if (*build_id && strcmp(build_id, its_id) != 0)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: its build id is %s, and the dumped program's is %s", path,
                   *its_id ? its_id : "missing", build_id);
    else if (naming->file.count == 0)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: it is stripped; give the .dbg that was published with it", path);
    else if (!*build_id && found * 100 < wanted * 98)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: it is from another build, as only %zu of %zu types match", path, found,
                   wanted);
    else
        return true;
    return false;
}

/* As valid UTF-8 of bounded length. Empties the buffer. */
static char *take_text(ep_buffer *text)
{
    ep_text whole = {.bytes = text->bytes, .size = text->size};
    char *copy = text->failed ? NULL : ep_text_copy(ep_text_limit(whole, GCD_MAX_NAME_UNITS));
    ep_buffer_free(text);
    return copy;
}

static bool rename_type(const naming *naming, gcd_type *type, const gcd_symbol *symbol)
{
    ep_buffer name = {0}, assembly = {0};
    ep_buffer_string(&name, symbol->kind == GCD_SYMBOL_STATICS ? "[statics of " : "");
    if (symbol->kind == GCD_SYMBOL_STATICS_TYPE)
        ep_buffer_string(&name, "[statics]");
    else
        gcd_demangle(&naming->names, symbol->name, &name, &assembly);
    ep_buffer_string(&name, symbol->kind == GCD_SYMBOL_STATICS ? "]" : "");
    char *text = take_text(&name), *module = take_text(&assembly);
    bool ok = text && module && gcd_type_rename(type, text);
    if (ok && *module) {
        char *old = type->module;
        type->module = module;
        module = old;
    }
    free(text);
    free(module);
    return ok;
}

static bool holds_all_statics(const naming *naming, gcd_node node)
{
    const gcd_graph *graph = naming->graph;
    if (graph->first_edge[node + 1] - graph->first_edge[node] != naming->class_count ||
        !gcd_node_is_object(graph, node))
        return false;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        const gcd_symbol *symbol = symbol_of(naming, gcd_node_type(graph, graph->edge_targets[edge]));
        if (!symbol || symbol->kind != GCD_SYMBOL_STATICS_TYPE)
            return false;
    }
    return true;
}

static bool name_statics(const naming *naming)
{
    gcd_graph *graph = naming->graph;
    gcd_node array = 0;
    while (array < graph->node_count && !holds_all_statics(naming, array))
        array++;
    if (array == graph->node_count || naming->class_count == 0 || graph->multipliers ||
        graph->type_count + naming->class_count > GCD_MAX_TYPES)
        return true;
    gcd_type *types = reallocarray(graph->types, graph->type_count + naming->class_count, sizeof *types);
    if (!types)
        return false;
    graph->types = types;
    const gcd_node *holder = &graph->edge_targets[graph->first_edge[array]];
    for (const gcd_symbol *symbol = naming->file.symbols; symbol < naming->file.symbols + naming->file.count;
         symbol++) {
        if (symbol->kind != GCD_SYMBOL_STATICS)
            continue;
        gcd_type *own = &types[graph->type_count];
        if (!gcd_type_copy(own, gcd_node_type(graph, *holder)))
            return false;
        own->id = 0;
        graph->node_types[*holder++] = graph->type_count++;
        if (!rename_type(naming, own, symbol))
            return false;
    }
    return true;
}

static bool count_unnamed(const gcd_graph *graph, gcd_verdict *verdict)
{
    bool *has_nodes = calloc(graph->type_count + (size_t)1, sizeof *has_nodes);
    if (!has_nodes)
        return false;
    for (gcd_node node = 0; node < graph->node_count; node++)
        has_nodes[graph->node_types[node]] = true;
    verdict->unnamed_types = 0;
    for (uint32_t i = 0; i < graph->type_count; i++)
        verdict->unnamed_types += has_nodes[i] && gcd_type_is_unnamed(&graph->types[i]);
    free(has_nodes);
    return true;
}

static bool name_all(naming *naming, gcd_facts *facts)
{
    for (size_t i = 0; i < naming->file.count; i++) {
        naming->class_count += naming->file.symbols[i].kind == GCD_SYMBOL_STATICS;
        if (!gcd_add_mangled_name(&naming->names, naming->file.symbols[i].name))
            return false;
    }
    if (facts->has_qualified_names)
        return true;
    uint32_t type_count = naming->graph->type_count;
    if (!name_statics(naming))
        return false;
    for (gcd_type *type = naming->graph->types; type < naming->graph->types + type_count; type++) {
        const gcd_symbol *symbol = symbol_of(naming, type);
        if (symbol && !rename_type(naming, type, symbol))
            return false;
    }
    if (!count_unnamed(naming->graph, &facts->verdict))
        return false;
    facts->has_qualified_names = true;
    facts->process.family = GCD_FAMILY_NATIVEAOT;
    return true;
}

bool gcd_name_from_symbols(gcd_heap *heap, const char *path, const gcd_observer *observer, ep_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return ep_fail_errno(error, "cannot take symbols from %s", path);
    naming naming = {.graph = &heap->graph};
    bool ok = gcd_symbol_file_open(&naming.file, fd, error);
    if (!ok)
        ep_error_prefix(error, "cannot take symbols from %s", path);
    else if (fits(&naming, heap->facts.process.build_id, path, observer))
        ok = name_all(&naming, &heap->facts) || ep_fail_memory(error, "the names of types");
    ep_id_map_free(&naming.names);
    gcd_symbol_file_close(&naming.file);
    close(fd);
    return ok;
}
