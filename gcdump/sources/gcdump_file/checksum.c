#include "gcdump/sources/gcdump_file/checksum.h"

#include <sys/param.h>

bool gcd_hash_file(XXH3_state_t *state, int fd, uint64_t start, uint64_t end, ep_error *error)
{
    uint8_t bytes[128 << 10];
    for (size_t size; start < end; start += size) {
        size = (size_t)MIN(end - start, sizeof bytes);
        if (!gcd_file_fetch(fd, start, bytes, size, error))
            return false;
        XXH3_64bits_update(state, bytes, size);
    }
    return true;
}

static void compare_checksum(void *argument)
{
    gcd_checksum_check *check = argument;
    const gcd_layout *layout = check->layout;
    const ep_buffer *stored = &layout->extras.checksum;
    uint64_t end = gcd_layout_start_of(layout, stored);
    ep_cursor expected = ep_cursor_over(stored->bytes, stored->size, 0);
    int fd = layout->scanner.file.fd;
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    check->matches = gcd_hash_file(&state, fd, layout->blob_start, end, &check->error) &&
                     gcd_hash_file(&state, fd, 0, layout->blob_start, &check->error) &&
                     XXH3_64bits_digest(&state) == ep_cursor_u64(&expected, "checksum");
}

void gcd_checksum_start(gcd_checksum_check *check, const gcd_layout *layout)
{
    *check = (gcd_checksum_check){.layout = layout, .matches = true};
    if (layout->extras.checksum.size > 0)
        gcd_side_task_start(&check->task, compare_checksum, check);
}

bool gcd_checksum_finish(gcd_checksum_check *check, ep_error *error)
{
    gcd_side_task_finish(&check->task);
    if (check->error.status != EP_OK && error)
        *error = check->error;
    return check->error.status == EP_OK;
}
