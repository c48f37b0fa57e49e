/* What is read from one assembly or PDB. Every byte is untrusted: what makes no sense is left out, and only
 * want of memory fails, which shows in the buffer that is written. */
#ifndef GCD_ASSEMBLY_H
#define GCD_ASSEMBLY_H

#include "gcdump/heap/code.h"
#include "gcdump/sources/assemblies/metadata.h"

/* assembly.c */

/* Part of a file, or with an `fd` of -1 bytes in memory. */
typedef struct gcd_extent {
    int fd;
    const uint8_t *bytes;
    uint64_t offset, size;
} gcd_extent;

/* Shows one extent at a time as an address space. It must stay where it is. */
typedef struct gcd_extent_reader {
    gcd_address_space *space;
    gcd_extent extent;
} gcd_extent_reader;

/* False when out of memory. Close it with gcd_space_close. */
bool gcd_extent_reader_open(gcd_extent_reader *reader);
/* The metadata of an assembly or a portable PDB, which is valid until the next call. */
bool gcd_metadata_of_extent(gcd_extent_reader *reader, gcd_extent extent, gcd_metadata *metadata);
/* Replaces the buffer's bytes with the `size` that a raw deflate stream gives. False if it does not. */
bool gcd_inflate(gcd_extent packed, uint64_t size, ep_buffer *out);

typedef struct gcd_assembly_identity {
    char name[256], version[64];
    uint8_t mvid[GCD_MVID_SIZE], pdb_id[GCD_PDB_ID_SIZE];
    bool has_entry_point;
} gcd_assembly_identity;

void gcd_identify_assembly(const gcd_metadata *assembly, gcd_assembly_identity *identity);
/* False if it has none, or a larger one. */
bool gcd_read_embedded_pdb(const gcd_metadata *assembly, size_t limit, ep_buffer *pdb);

/* Texts that each stand once, for the packed forms of heap/code.h. All zero is empty. */
typedef struct gcd_text_pool {
    ep_buffer texts;
    ep_id_map offsets_by_hash;
} gcd_text_pool;

/* Gives the offset of the buffer's text, and empties the buffer. */
uint32_t gcd_pool_text(gcd_text_pool *pool, ep_buffer *text);
/* Appends the pool as a part, and frees it. */
void gcd_finish_text_pool(gcd_text_pool *pool, ep_buffer *out);

/* il.c: appends the packed gcd_code, of about `limit` bytes at most. False if that leaves methods out. */
bool gcd_digest_code(const gcd_metadata *assembly, size_t limit, ep_buffer *out);

/* Appends the packed gcd_lines in the same way. False, with nothing appended, unless the PDB has this
 * id. Each file is named from the folder of the project, which bears the module's name. */
bool gcd_digest_lines(const gcd_metadata *pdb, const uint8_t id[GCD_PDB_ID_SIZE], const char *module,
                      size_t limit, ep_buffer *out);

typedef struct gcd_bundled_file {
    char name[256];
    gcd_extent extent;
    uint64_t inflated_size; /* 0 unless it is compressed. */
} gcd_bundled_file;

/* The files within a single-file program, for the caller to free. NULL if it is not one. */
gcd_bundled_file *gcd_list_bundle(int fd, size_t *count);

#endif
