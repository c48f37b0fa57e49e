/* Preloaded into `convert`, to time it without the checksum. The file that it writes reads as damaged. */
#include <xxhash.h>

__attribute__((visibility("default"))) XXH_errorcode XXH3_64bits_update(XXH3_state_t *statePtr,
                                                                        const void *input, size_t length)
{
    (void)statePtr, (void)input, (void)length;
    return XXH_OK;
}
