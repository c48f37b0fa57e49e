/* A single-file program is its host, then its files, then their manifest. The host's data holds the
 * manifest's offset, just before a fixed mark. */
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/packed_tables.h"
#include "gcdump/sources/assemblies/assembly.h"

enum {
    MAX_DATA = 8 << 20,
    MAX_MANIFEST = 1 << 20,
    MAX_FILES = 8192,
    MAX_SEGMENTS = 32,
    FIRST_WITH_SETTINGS = 2, /* Versions of the manifest. */
    FIRST_WITH_COMPRESSION = 6,
    SETTINGS_SIZE = 5 * 8,
};

/* The first half of the SHA-256 of ".net core bundle". */
static const uint8_t mark[] = {0x8B, 0x12, 0x02, 0xB9, 0x6A, 0x61, 0x20, 0x38,
                               0x72, 0x7B, 0x93, 0x02, 0x14, 0xD7, 0xA0, 0x32};

static ep_cursor read_part(int fd, uint64_t offset, size_t size, ep_buffer *storage)
{
    ep_buffer_rewind(storage, 0);
    ssize_t count =
        size && ep_buffer_extend(storage, size) ? ep_pread_whole(fd, storage->bytes, size, offset) : 0;
    ep_buffer_rewind(storage, count > 0 ? (size_t)count : 0);
    return gcd_cursor_of(storage);
}

/* 0 in a host that has no bundle. */
static uint64_t find_manifest(int fd, ep_buffer *storage)
{
    (void)elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Phdr segment;
    uint64_t offset = 0;
    for (int i = 0; elf && offset == 0 && i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) || segment.p_filesz > MAX_DATA)
            continue;
        ep_cursor data = read_part(fd, segment.p_offset, segment.p_filesz, storage);
        const uint8_t *found = memmem(data.bytes, data.size, mark, sizeof mark);
        if (found && (size_t)(found - data.bytes) >= sizeof offset)
            memcpy(&offset, found - sizeof offset, sizeof offset);
    }
    elf_end(elf);
    return offset;
}

static void take_file(ep_cursor *in, uint32_t version, uint64_t file_size, gcd_bundled_file *file)
{
    file->extent.offset = ep_cursor_u64(in, "offset");
    uint64_t size = ep_cursor_u64(in, "size");
    uint64_t packed_size = version >= FIRST_WITH_COMPRESSION ? ep_cursor_u64(in, "compressed size") : 0;
    file->extent.size = packed_size ? packed_size : size;
    file->inflated_size = packed_size ? size : 0;
    (void)ep_cursor_u8(in, "type");
    ep_cursor name = gcd_get_part(in, "name");
    GCD_SET_TEXT(file->name, ((ep_text){.bytes = name.bytes, .size = name.size}));
    if (file->extent.offset > file_size || file->extent.size > file_size - file->extent.offset)
        ep_cursor_reject(in, "extent");
}

gcd_bundled_file *gcd_list_bundle(int fd, size_t *count)
{
    ep_buffer storage = {0};
    struct stat status = {0};
    uint64_t offset = fstat(fd, &status) == 0 ? find_manifest(fd, &storage) : 0;
    ep_cursor in = read_part(fd, offset, offset ? MAX_MANIFEST : 0, &storage);
    uint32_t version = ep_cursor_u32(&in, "major version");
    (void)ep_cursor_u32(&in, "minor version");
    *count = ep_cursor_u32(&in, "file count");
    (void)gcd_get_part(&in, "id");
    (void)ep_cursor_take(&in, version >= FIRST_WITH_SETTINGS ? SETTINGS_SIZE : 0, "settings");
    gcd_bundled_file *files =
        ep_cursor_ok(&in) && *count <= MAX_FILES ? calloc(*count + 1, sizeof *files) : NULL;
    for (size_t i = 0; files && i < *count; i++) {
        files[i].extent.fd = fd;
        take_file(&in, version, (uint64_t)status.st_size, &files[i]);
    }
    ep_buffer_free(&storage);
    if (files && ep_cursor_ok(&in))
        return files;
    free(files);
    *count = 0;
    return NULL;
}
