/* The rule of the public structs that start with struct_size. */
#ifndef GCRT_SIZED_STRUCT_H
#define GCRT_SIZED_STRUCT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Copies the host's struct into ours, with zero for what an older host lacks. False if it is NULL, has no
 * size, or sets a field that this library does not know. */
static inline bool gcrt_copy_sized(void *ours, size_t our_size, const void *theirs)
{
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    memset(ours, 0, our_size);
    if (their_size < sizeof their_size)
        return false;
    for (size_t i = our_size; i < their_size; i++)
        if (((const unsigned char *)theirs)[i])
            return false;
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return true;
}

#endif
