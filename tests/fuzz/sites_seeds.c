/* The digest of a test program, with a survivor and with totals. */
#include <stdlib.h>

#include "gcdump/heap/packing.h"
#include "gcdump/heap/survivors.h"
#include "gcdump/process/procfs.h"
#include "gcdump/sources/assemblies/assembly.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "tests/fuzz/seed.h"

#define FOLDER "build/dotnet/Sited"

/* Gives the row of Sited.Leaks.Serve, or 0. */
static uint32_t pack_code(ep_buffer *out)
{
    size_t size = 0;
    uint8_t *image = (uint8_t *)gcd_read_text(&size, FOLDER "/Sited.dll");
    gcd_extent_reader reader;
    gcd_metadata metadata;
    gcd_assembly_identity identity = {0};
    if (gcd_extent_reader_open(&reader) &&
        gcd_metadata_of_extent(&reader, (gcd_extent){.fd = -1, .bytes = image, .size = size}, &metadata))
        gcd_identify_assembly(&metadata, &identity);
    gcd_space_close(reader.space);
    free(image);

    gcd_module module = {.name = "Sited", .path = "/Sited.dll", .version = "1", .flags = GCD_MODULE_OWN};
    memcpy(module.mvid, identity.mvid, sizeof module.mvid);
    memcpy(module.pdb_id, identity.pdb_id, sizeof module.pdb_id);
    ep_buffer code = {0}, lines = {0};
    gcd_complete_module(&module, NULL, FOLDER, &code, &lines);
    module.code = gcd_cursor_of(&code);
    module.lines = gcd_cursor_of(&lines);
    gcd_module_pack(&module, out);
    gcd_code unpacked;
    uint32_t row = 0;
    for (size_t i = gcd_code_unpack(module.code, &unpacked) ? unpacked.member_count : 0; i-- > 0;)
        if (strcmp(unpacked.members[i].type, "Sited.Leaks") == 0 &&
            strcmp(unpacked.members[i].name, "Serve") == 0)
            row = unpacked.members[i].row;
    gcd_code_free(&unpacked);
    ep_buffer_free(&code);
    ep_buffer_free(&lines);
    return row;
}

int main(int argc, char **argv)
{
    ep_buffer parts[3] = {{0}}, seed = {0};
    gcd_sampled_frame frame = {
        .method = "Sited.Leaks.Serve", .module = "/Sited.dll", .token = pack_code(&parts[0])};
    gcd_survivor survivor = {
        .type = "Sited.Receipt", .size = 24, .places = {{8, 0}}, .place_count = 1, .call_count = 1};
    gcd_survivors_pack(&(gcd_survivors){.duration_ns = 1,
                                        .frames = &frame,
                                        .frame_count = 1,
                                        .items = &survivor,
                                        .count = 1,
                                        .calls = &(uint32_t){0}},
                       &parts[1]);
    gcd_allocated_type type = {.name = "Sited.Receipt", .samples = 1, .bytes = 1, .stack_count = 1};
    gcd_allocation_stack stack = {.samples = 1, .bytes = 1, .frame_count = 1};
    gcd_allocations_pack(&(gcd_allocations){.frames = &(gcd_frame){frame.method, frame.module},
                                            .frame_count = 1,
                                            .types = &type,
                                            .type_count = 1,
                                            .stacks = &stack},
                         &parts[2]);
    bool ok = argc == 2 && frame.token != 0;
    for (size_t i = 0; i < EP_COUNT_OF(parts); i++) {
        gcd_put_part(&seed, parts[i].bytes, parts[i].size);
        ok = ok && write_seed(argv[1], (const char[]){(char)('1' + i), '\0'}, seed.bytes, seed.size);
        ep_buffer_free(&parts[i]);
    }
    ep_buffer_free(&seed);
    return !ok;
}
