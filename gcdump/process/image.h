/* What the ELF file of a program or library gives away of the runtime in it. */
#ifndef GCD_IMAGE_H
#define GCD_IMAGE_H

#include "gcdump/process/runtime_kind.h"

typedef struct gcd_image_marks {
    gcd_runtime_kind kind; /* One of .NET's runtimes, or unknown. */
    bool lacks_eventpipe;  /* NativeAOT that was published without EventSourceSupport. */
} gcd_image_marks;

/* All zero for a file that cannot be read. */
gcd_image_marks gcd_inspect_image(const char *path);
/* The same for a descriptor, which it closes. It accepts -1. */
gcd_image_marks gcd_inspect_image_file(int fd);

#endif
