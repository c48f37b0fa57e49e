/* Two passes. The first reads who each assembly is, which takes a few pages of it. Then it is known which are
 * the application's, and the second makes their digests. */
#include "gcdump/sources/assemblies/loaded.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/packing.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"
#include "gcdump/sources/assemblies/assembly.h"

#define DELETED " (deleted)"
#define MAX_MODULES 8192U
#define MAX_DEPENDENCIES_SIZE (4U << 20)
/* Of all digests together. It holds some 100,000 methods. */
#define MAX_DIGEST (16U << 20)
/* Making a digest takes several times its size. So does a file that must be inflated. */
#define ROOM_PER_DIGEST 16U
#define INFLATED_PER_DIGEST 4U

typedef struct assembly {
    gcd_assembly_identity identity;
    char *path;                      /* In a bundle, where the file would be beside the program. */
    uint64_t base;                   /* Where it is read from memory; otherwise 0. */
    const gcd_bundled_file *bundled; /* Or NULL. */
} assembly;

typedef struct survey {
    pid_t pid; /* 0 if the process is not running here. */
    const char *sysroot;
    bool trusts_host; /* Paths outside the sysroot may be tried. */
    size_t limit;     /* Of all digests. */
    gcd_address_space *memory;
    gcd_extent_reader reader;
    int fd;             /* That the reader reads, or -1. */
    ep_buffer inflated; /* Or these bytes. */

    assembly *assemblies;
    size_t count, capacity;
    ep_id_map paths; /* A set of hashes. */
    char *program;
    int program_fd;
    gcd_bundled_file *bundle;
    size_t bundle_count;
    json_t *libraries; /* From the name of an assembly's file to [is a project, version]. */
    bool failed;
} survey;

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_assembly_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
}

/* Takes the place of an assembly's extension. */
static gcd_path_text beside(const char *path, const char *extension)
{
    gcd_path_text other;
    (void)snprintf(other.text, sizeof other.text, "%.*s%s",
                   (int)strlen(path) - (is_assembly_name(path) ? 4 : 0), path, extension);
    return other;
}

static int open_file(const survey *s, const char *path)
{
    if (s->pid)
        return gcd_open_in_process(s->pid, path, O_RDONLY, NULL);
    int fd = s->sysroot ? gcd_open_in_root(s->sysroot, path, O_RDONLY, NULL) : -1;
    if (fd < 0 && s->sysroot)
        fd = gcd_open_in_root(s->sysroot, file_name(path), O_RDONLY, NULL);
    return fd < 0 && s->trusts_host ? gcd_open_in_root("/", path, O_RDONLY, NULL) : fd;
}

static gcd_extent extent_of(const ep_buffer *bytes)
{
    return (gcd_extent){.fd = -1, .bytes = bytes->bytes, .size = bytes->size};
}

/* A file of the bundle, or else on the disk. It is empty if there is none, and valid until the next call. */
static gcd_extent find_file(survey *s, const char *path, const gcd_bundled_file *bundled)
{
    if (s->fd >= 0)
        close(s->fd);
    s->fd = -1;
    for (size_t i = 0; s->bundle && !bundled && i < s->bundle_count; i++)
        if (strcmp(s->bundle[i].name, file_name(path)) == 0)
            bundled = &s->bundle[i];
    if (bundled && !bundled->inflated_size)
        return bundled->extent;
    if (bundled && bundled->inflated_size <= s->limit * INFLATED_PER_DIGEST &&
        gcd_inflate(bundled->extent, bundled->inflated_size, &s->inflated))
        return extent_of(&s->inflated);
    s->failed |= s->inflated.failed;
    struct stat status;
    s->fd = open_file(s, path);
    bool is_there = s->fd >= 0 && fstat(s->fd, &status) == 0 && S_ISREG(status.st_mode);
    return (gcd_extent){.fd = s->fd, .size = is_there ? (uint64_t)status.st_size : 0};
}

static bool read_metadata(survey *s, const assembly *which, gcd_metadata *metadata)
{
    return which->base
               ? gcd_metadata_of_image(s->memory, which->base, metadata)
               : gcd_metadata_of_extent(&s->reader, find_file(s, which->path, which->bundled), metadata);
}

static bool identify(survey *s, assembly *which)
{
    gcd_metadata metadata;
    if (!read_metadata(s, which, &metadata))
        return false;
    gcd_identify_assembly(&metadata, &which->identity);
    return which->identity.name[0] != '\0';
}

/* Inflating every library would cost more than the dump, so a compressed one goes by its file's name for now.
 */
static bool add_assembly(survey *s, const char *path, uint64_t base, const gcd_bundled_file *bundled)
{
    if (s->count == MAX_MODULES)
        return false;
    assembly added = {.path = ep_text_copy(ep_text_of(path)), .base = base, .bundled = bundled};
    s->failed |= !added.path || !ep_array_reserve(&s->assemblies, &s->capacity, s->count + 1, sizeof added);
    bool is_compressed = bundled && bundled->inflated_size;
    if (is_compressed)
        GCD_SET_TEXT(added.identity.name, ep_text_of(beside(bundled->name, "").text));
    if (s->failed || (!is_compressed && !identify(s, &added))) {
        free(added.path);
        return false;
    }
    s->assemblies[s->count++] = added;
    return true;
}

static void open_bundle(survey *s, const char *program)
{
    s->program_fd = open_file(s, program);
    errno = 0;
    s->bundle = s->program_fd >= 0 ? gcd_list_bundle(s->program_fd, &s->bundle_count) : NULL;
    s->failed |= !s->bundle && errno == ENOMEM;
}

static void add_bundle(survey *s, const char *program)
{
    open_bundle(s, program);
    for (size_t i = 0; s->bundle && i < s->bundle_count; i++) {
        gcd_path_text path;
        (void)snprintf(path.text, sizeof path.text, "%.*s%s", (int)(file_name(program) - program), program,
                       s->bundle[i].name);
        if (is_assembly_name(path.text) && !strchr(s->bundle[i].name, '/'))
            (void)add_assembly(s, path.text, 0, &s->bundle[i]);
    }
}

/* The program is the first file in an address space that is no library. */
static void add_mapping(survey *s, const gcd_mapping *mapping)
{
    size_t size = strlen(mapping->path);
    if (mapping->file_offset != 0 || mapping->path[0] != '/' || size >= PATH_MAX)
        return;
    bool is_replaced = size > strlen(DELETED) && strcmp(mapping->path + size - strlen(DELETED), DELETED) == 0;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s", (int)(size - (is_replaced ? strlen(DELETED) : 0)),
                   mapping->path);
    uint64_t hash = XXH3_64bits(path, strlen(path));
    if (!is_assembly_name(path)) {
        if (!s->program && !is_replaced && !strstr(path, ".so") && !ep_starts_with(path, "/dev/"))
            s->failed |= !(s->program = strdup(path));
    } else if (!ep_id_map_find(&s->paths, hash) &&
               ((s->pid && !is_replaced && add_assembly(s, path, 0, NULL)) ||
                (s->memory && add_assembly(s, path, mapping->start, NULL)))) {
        s->failed |= !ep_id_map_add(&s->paths, hash, 0);
    }
}

/* Whose an assembly is */

static json_t *load_json(survey *s, gcd_extent file)
{
    if (file.size == 0 || file.size > MAX_DEPENDENCIES_SIZE)
        return NULL;
    if (file.fd < 0)
        return json_loadb((const char *)file.bytes, file.size, 0, NULL);
    char *text = malloc(file.size);
    s->failed |= !text;
    ssize_t size = text ? ep_pread_whole(file.fd, text, file.size, file.offset) : -1;
    json_t *json = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    free(text);
    return json;
}

/* A project's file may be listed again, as a reference of another project. */
static void note_library(survey *s, json_t *files, bool is_project, const char *version)
{
    const char *path;
    json_t *file;
    json_object_foreach(files, path, file)
    {
        if (is_project || !json_object_get(s->libraries, file_name(path)))
            (void)json_object_set_new(s->libraries, file_name(path), json_pack("[bs]", is_project, version));
    }
}

/* A deps.json lists each library as "Name/version", with its files, and says whether it is a project. */
static void read_dependencies(survey *s, const char *path)
{
    json_t *root = load_json(s, find_file(s, path, NULL)), *target, *library;
    const char *framework, *key;
    json_object_foreach(json_object_get(root, "targets"), framework, target)
    {
        json_object_foreach(target, key, library)
        {
            const json_t *about = json_object_get(json_object_get(root, "libraries"), key);
            const char *type = json_string_value(json_object_get(about, "type"));
            note_library(s, json_object_get(library, "runtime"), type && strcmp(type, "project") == 0,
                         file_name(key));
        }
    }
    json_decref(root);
}

static bool has_same_product(const char *name, const char *program)
{
    size_t size = strcspn(program, ".");
    return strncmp(name, program, size) == 0 && (name[size] == '.' || name[size] == '\0') &&
           !ep_starts_with(name, "Microsoft.") && !ep_starts_with(name, "System.");
}

/* The program, what bears its name, the projects that were built with it, and what has a PDB beside it
 * without being a package. */
static bool is_own(survey *s, const assembly *which, const assembly *entry)
{
    if (which == entry || (entry && has_same_product(which->identity.name, entry->identity.name)))
        return true;
    const json_t *library = json_object_get(s->libraries, file_name(which->path));
    if (library)
        return json_is_true(json_array_get(library, 0));
    return !strstr(which->path, "/shared/Microsoft.") &&
           find_file(s, beside(which->path, ".pdb").text, NULL).size > 0;
}

/* A library may have a Main too, but only the program has the runtime's settings. */
static const assembly *find_entry(survey *s)
{
    const assembly *entry = NULL;
    for (const assembly *which = s->assemblies; which < s->assemblies + s->count; which++) {
        bool is_unread = which->bundled && which->bundled->inflated_size;
        if ((which->identity.has_entry_point || is_unread) &&
            find_file(s, beside(which->path, ".runtimeconfig.json").text, NULL).size > 0)
            return which;
        if (!entry && which->identity.has_entry_point)
            entry = which;
    }
    return entry;
}

/* Digests */

/* False if a PDB is there, and is not this build's. */
static bool digest_pdb(survey *s, gcd_extent file, const gcd_module *module, size_t limit, ep_buffer *lines)
{
    gcd_metadata pdb;
    return file.size == 0 || (gcd_metadata_of_extent(&s->reader, file, &pdb) &&
                              gcd_digest_lines(&pdb, module->pdb_id, module->name, limit, lines));
}

/* The metadata is NULL if only the PDB is at hand. Returns the flags that the module gains. */
static uint32_t digest_module(survey *s, const gcd_metadata *metadata, const gcd_module *module, size_t limit,
                              ep_buffer *code, ep_buffer *lines)
{
    uint32_t flags = metadata && module->code.size == 0 && !gcd_digest_code(metadata, limit * 2 / 3, code)
                         ? GCD_MODULE_CUT
                         : 0;
    if (module->lines.size > 0)
        return flags;
    ep_buffer embedded = {0};
    errno = 0;
    bool is_embedded = metadata && gcd_read_embedded_pdb(metadata, s->limit * INFLATED_PER_DIGEST, &embedded);
    s->failed |= !is_embedded && errno == ENOMEM;
    gcd_extent file =
        is_embedded ? extent_of(&embedded) : find_file(s, beside(module->path, ".pdb").text, NULL);
    bool fits = digest_pdb(s, file, module, limit / 3, lines);
    ep_buffer_free(&embedded);
    return fits ? flags : flags | GCD_MODULE_FOREIGN_PDB;
}

static void pack_assembly(survey *s, assembly *which, const assembly *entry, ep_buffer *out)
{
    gcd_assembly_identity *identity = &which->identity;
    const char *listed =
        json_string_value(json_array_get(json_object_get(s->libraries, file_name(which->path)), 1));
    gcd_module module = {.name = identity->name, .path = which->path, .version = identity->version};
    module.flags = (is_own(s, which, entry) ? GCD_MODULE_OWN : 0U) | (which == entry ? GCD_MODULE_ENTRY : 0U);
    gcd_metadata metadata;
    bool has_digest = module.flags && out->size < s->limit && read_metadata(s, which, &metadata);
    if (has_digest)
        gcd_identify_assembly(&metadata, identity);
    /* A build may add to the package's version, as in "4.3.0-main-726e29c". */
    if (listed && (!*module.version ||
                   (ep_starts_with(module.version, listed) && strchr("-.", module.version[strlen(listed)]))))
        module.version = listed;
    memcpy(module.mvid, identity->mvid, sizeof module.mvid);
    memcpy(module.pdb_id, identity->pdb_id, sizeof module.pdb_id);
    ep_buffer code = {0}, lines = {0};
    if (has_digest)
        module.flags |= digest_module(s, &metadata, &module, s->limit - out->size, &code, &lines);
    module.code = gcd_cursor_of(&code);
    module.lines = gcd_cursor_of(&lines);
    gcd_module_pack(&module, out);
    s->failed |= code.failed || lines.failed || out->failed;
    ep_buffer_free(&code);
    ep_buffer_free(&lines);
}

static bool start(survey *s)
{
    s->fd = s->program_fd = -1;
    s->failed = !gcd_extent_reader_open(&s->reader) || !(s->libraries = json_object());
    return !s->failed;
}

static bool finish(survey *s)
{
    for (size_t i = 0; i < s->count; i++)
        free(s->assemblies[i].path);
    if (s->fd >= 0)
        close(s->fd);
    if (s->program_fd >= 0)
        close(s->program_fd);
    gcd_space_close(s->reader.space);
    ep_buffer_free(&s->inflated);
    ep_id_map_free(&s->paths);
    json_decref(s->libraries);
    free(s->assemblies);
    free(s->program);
    free(s->bundle);
    return !s->failed;
}

static bool attach(survey *s, gcd_columns *columns)
{
    if (!s->failed && s->program)
        add_bundle(s, s->program);
    ep_buffer *out = !s->failed && s->count > 0 ? gcd_add_attachment(columns, GCD_CODE_ATTACHMENT) : NULL;
    s->failed |= s->count > 0 && !out;
    if (!out)
        return finish(s);
    ep_buffer_rewind(out, 0);
    const assembly *entry = find_entry(s);
    if (entry)
        read_dependencies(s, beside(entry->path, ".deps.json").text);
    for (size_t i = 0; i < s->count; i++)
        pack_assembly(s, &s->assemblies[i], entry, out);
    return finish(s);
}

static bool attach_from_memory(survey *s, gcd_columns *columns)
{
    const gcd_memory_source *source = gcd_space_source(s->memory);
    for (size_t i = 0, count = start(s) ? source->mapping_count : 0; i < count; i++)
        add_mapping(s, &source->mappings[i]);
    return attach(s, columns);
}

bool gcd_attach_code_of_process(pid_t pid, gcd_address_space *memory, uint64_t room, gcd_columns *columns)
{
    survey s = {.pid = pid, .memory = memory, .limit = MIN(room / ROOM_PER_DIGEST, MAX_DIGEST)};
    if (memory)
        return attach_from_memory(&s, columns);
    char *maps = start(&s) ? gcd_read_text(NULL, "/proc/%d/maps", (int)pid) : NULL, *rest = maps;
    for (char *line; (line = strsep(&rest, "\n"));) {
        gcd_maps_line parsed;
        if (gcd_parse_maps_line(line, &parsed) && *parsed.name)
            add_mapping(&s, &(gcd_mapping){.start = parsed.start,
                                           .file_offset = parsed.file_offset,
                                           .path = parsed.name});
    }
    free(maps);
    return attach(&s, columns);
}

bool gcd_attach_code_of_core(gcd_address_space *memory, const char *sysroot, gcd_columns *columns)
{
    survey s = {.sysroot = sysroot, .trusts_host = true, .limit = MAX_DIGEST, .memory = memory};
    return attach_from_memory(&s, columns);
}

void gcd_complete_module(const gcd_module *module, const gcd_module *entry, const char *sysroot,
                         ep_buffer *code, ep_buffer *lines)
{
    survey s = {.sysroot = sysroot, .limit = MAX_DIGEST};
    gcd_metadata metadata;
    gcd_assembly_identity identity;
    if (start(&s)) {
        if (entry)
            open_bundle(&s, beside(entry->path, "").text);
        bool is_there = gcd_metadata_of_extent(&s.reader, find_file(&s, module->path, NULL), &metadata);
        if (is_there)
            gcd_identify_assembly(&metadata, &identity);
        bool is_same = is_there && memcmp(identity.mvid, module->mvid, sizeof identity.mvid) == 0;
        (void)digest_module(&s, is_same ? &metadata : NULL, module, MAX_DIGEST, code, lines);
    }
    code->failed |= !finish(&s);
}
