/* NativeAOT's symbols: the input is read as an ELF file, and as mangled names that end in NULs. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/sources/nativeaot/demangle.h"
#include "gcdump/sources/nativeaot/symbols.h"
#include "tests/fuzz/fuzzer.h"

static void demangle_all(const char *text, size_t size)
{
    gcd_mangled_names names = {0};
    ep_buffer name = {0}, assembly = {0};
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        (void)gcd_add_mangled_name(&names, at);
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        gcd_demangle(&names, at, &name, &assembly);
    ep_buffer_free(&name);
    ep_buffer_free(&assembly);
    ep_id_map_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    gcd_symbol_file file;
    int fd = memfd_create("symbols", MFD_CLOEXEC);
    char *text = calloc(size + 1, 1);
    if (fd < 0 || !text || !ep_write_whole(fd, bytes, size))
        abort();
    if (gcd_symbol_file_open(&file, fd, NULL))
        for (size_t i = 0; i < file.count; i++)
            demangle_all(file.symbols[i].name, 1);
    gcd_symbol_file_close(&file);
    close(fd);
    demangle_all(memcpy(text, bytes, size), size);
    free(text);
    return 0;
}
