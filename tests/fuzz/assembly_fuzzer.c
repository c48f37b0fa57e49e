/* The readers of assemblies, portable PDBs and single-file programs, each given the same bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/packing.h"
#include "gcdump/sources/assemblies/assembly.h"
#include "tests/fuzz/fuzzer.h"

#define LIMIT (256U << 10)

static void read_pdb(const gcd_metadata *pdb)
{
    uint8_t id[GCD_PDB_ID_SIZE];
    ep_buffer packed = {0};
    gcd_lines lines;
    (void)gcd_space_read(pdb->space, pdb->pdb.address, id, sizeof id);
    (void)gcd_digest_lines(pdb, id, "Sited", LIMIT, &packed);
    if (gcd_lines_unpack(gcd_cursor_of(&packed), &lines))
        (void)gcd_line_at(&lines, 2, 10);
    free(lines.items);
    ep_buffer_free(&packed);
}

static void read_assembly(const gcd_metadata *assembly)
{
    gcd_assembly_identity identity;
    ep_buffer packed = {0};
    gcd_code code;
    gcd_identify_assembly(assembly, &identity);
    gcd_digest_code(assembly, LIMIT, &packed);
    if (gcd_code_unpack(gcd_cursor_of(&packed), &code))
        (void)gcd_body_at(&code, 2);
    gcd_code_free(&code);
    (void)gcd_read_embedded_pdb(assembly, LIMIT, &packed);
    ep_buffer_free(&packed);
}

static void read_bundle(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("bundle", MFD_CLOEXEC);
    size_t count = 0;
    gcd_bundled_file *files = fd >= 0 && ep_write_whole(fd, bytes, size) ? gcd_list_bundle(fd, &count) : NULL;
    ep_buffer inflated = {0};
    if (count > 0)
        (void)gcd_inflate(files[0].extent, files[0].inflated_size, &inflated);
    ep_buffer_free(&inflated);
    free(files);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static gcd_extent_reader reader;
    gcd_metadata metadata;
    if ((reader.space || gcd_extent_reader_open(&reader)) &&
        gcd_metadata_of_extent(&reader, (gcd_extent){.fd = -1, .bytes = bytes, .size = size}, &metadata)) {
        read_assembly(&metadata);
        read_pdb(&metadata);
    } else {
        read_bundle(bytes, size);
    }
    return 0;
}
