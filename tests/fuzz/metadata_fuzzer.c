/* The reader of ECMA-335 metadata, given a PE image or a bare root. */
#include <stdlib.h>

#include "gcdump/sources/assemblies/metadata.h"
#include "tests/fuzz/fuzzer.h"

#define BASE 0x10000U

static size_t read_input(void *context, uint64_t address, void *bytes, size_t size)
{
    const ep_cursor *input = context;
    if (address - BASE >= input->size)
        return 0;
    size_t left = input->size - (address - BASE), count = size < left ? size : left;
    memcpy(bytes, input->bytes + (address - BASE), count);
    return count;
}

static void read_rows(const gcd_metadata *metadata)
{
    ep_buffer text = {0};
    for (uint32_t row = 0; row < 64; row++) {
        uint8_t blob[64];
        uint32_t first, end;
        ep_buffer_rewind(&text, 0);
        (void)gcd_metadata_text(metadata, GCD_TYPE_DEF, row, GCD_TYPE_NAME_COLUMN, &text);
        (void)gcd_metadata_text(metadata, GCD_METHOD_DEF, row, GCD_METHOD_NAME, &text);
        (void)gcd_metadata_cell(metadata, GCD_NESTED_CLASS, row, GCD_ENCLOSING_TYPE);
        gcd_metadata_members(metadata, row, GCD_FIELD, &first, &end);
        if (end > metadata->row_counts[GCD_FIELD] + 1)
            abort();
        ep_cursor signature =
            gcd_metadata_blob(metadata, GCD_FIELD, row, GCD_FIELD_SIGNATURE, blob, sizeof blob);
        while (ep_cursor_left(&signature))
            (void)gcd_signature_number(&signature);
    }
    ep_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ep_cursor input = ep_cursor_over(bytes, size, 0);
    gcd_address_space *space =
        gcd_space_open(&(gcd_memory_source){.read = read_input, .context = &input}, NULL);
    gcd_metadata metadata;
    if (space && (gcd_metadata_of_image(space, BASE, &metadata) ||
                  gcd_metadata_of_root(space, BASE, (uint32_t)size, &metadata)))
        read_rows(&metadata);
    gcd_space_close(space);
    return 0;
}
