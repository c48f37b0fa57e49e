#include "gcdump/sources/unpack/identify.h"

#include <string.h>

#include "eventpipe/nettrace/format.h"
#include "gcdump/sources/gcdump_file/primitives.h"
#include "gcdump/sources/unpack/decoder.h"

#define COLLECT_ADVICE "take one from the running process with 'gcdump collect -p PID'"
#define CORE_ADVICE "open it with dotnet-dump, or " COLLECT_ADVICE

typedef struct mark {
    size_t offset;
    const char *bytes;
    size_t size;
} mark;

#define MARK(offset, bytes)              \
    {                                    \
        offset, bytes, sizeof(bytes) - 1 \
    }

typedef struct other_kind {
    mark marks[2];
    const char *description;
} other_kind;

/* The first that fits counts. */
static const other_kind other_kinds[] = {
    {{MARK(0, "\xCF\xFA\xED\xFE"), MARK(12, "\4\0\0\0")}, "a macOS core dump, not a heap dump; " CORE_ADVICE},
    {{MARK(0, "\177ELF")}, "a program, not a heap dump; run it, and " COLLECT_ADVICE},
    /* An ETL file's first buffer starts with the system event that describes the log. */
    {{MARK(72, "\2\0\2\xC0")}, GCD_ETL_DESCRIPTION},
    {{MARK(72, "\2\0\1\xC0")}, GCD_ETL_DESCRIPTION},
    {{MARK(4, GCD_SIGNATURE), MARK(39, "Microsoft.DotNet.Runtime.EventPipeFile")},
     "a trace in the older NetPerf format; record it on .NET Core 3.1 or later"},
    {{MARK(4, GCD_SIGNATURE), MARK(35, "\5\0\0\0Trace")},
     "a trace in the older NetPerf format; record it on .NET Core 3.1 or later"},
    {{MARK(0, "\x01\x5A\x50\x4D")},
     "a log of Mono's own profiler (.mlpd); read it with mprof-report, or run the program with "
     "'mono --profile=gcdump' and " COLLECT_ADVICE},
    {{MARK(0, "JAVA PROFILE")}, "a Java heap dump; open it in Eclipse MAT"},
    {{MARK(0, "{\"snapshot\"")}, "a V8 heap snapshot; open it in Chrome DevTools"},
    {{MARK(0, "\x02\x21\x4C\x18")},
     "in lz4's legacy format; pipe it in with 'lz4 -dc FILE | gcdump COMMAND -'"},
    {{MARK(0, "BZh")}, "compressed with bzip2; pipe it in with 'bzip2 -dc FILE | gcdump COMMAND -'"},
    {{MARK(0, "7z\xBC\xAF")}, "a 7-Zip archive; extract the dump from it first"},
    {{MARK(257, "ustar")}, "an archive inside an archive; extract it first"},
    {{MARK(0, "version https://git-lfs")}, "a Git LFS pointer; fetch the file itself with 'git lfs pull'"},
};

static bool has_mark(const uint8_t *start, size_t size, mark wanted)
{
    return wanted.size == 0 || (wanted.offset + wanted.size <= size &&
                                memcmp(start + wanted.offset, wanted.bytes, wanted.size) == 0);
}

bool gcd_is_zip(const uint8_t *start, size_t size)
{
    static const mark first_file = MARK(0, "PK\3\4"), empty = MARK(0, "PK\5\6");
    return has_mark(start, size, first_file) || has_mark(start, size, empty);
}

bool gcd_is_packed(const uint8_t *start, size_t size)
{
    static const mark tar = MARK(257, "ustar");
    return gcd_is_compressed(start, size) || gcd_is_zip(start, size) || has_mark(start, size, tar);
}

static bool is_core(const uint8_t *start, size_t size)
{
    static const mark elf = MARK(0, "\177ELF"), little = MARK(16, "\4\0"), big = MARK(16, "\0\4"),
                      windows = MARK(0, "MDMP");
    return has_mark(start, size, windows) ||
           (has_mark(start, size, elf) && (has_mark(start, size, little) || has_mark(start, size, big)));
}

/* Both formats start with this serializer's signature, a trace after its own magic. */
static bool has_later_signature(const uint8_t *start, size_t size)
{
    static const char signature[] = "\x14\0\0\0" GCD_SIGNATURE;
    return memmem(start, size, signature, sizeof signature - 1) ||
           memmem(start, size, EP_NETTRACE_MAGIC "\0\0\0\0\6", sizeof EP_NETTRACE_MAGIC + 4);
}

static bool is_recoded(const uint8_t *start, size_t size)
{
    static const char signature[] = "!\0F\0a\0s\0t\0S\0e\0r\0";
    return memmem(start, size, signature, sizeof signature - 1) != NULL;
}

/* A terminal turns each line feed into CR LF. In binary data one in 256 follows a CR by chance. */
bool gcd_looks_translated(const uint8_t *bytes, size_t size)
{
    const size_t least_line_feeds = 3;
    size_t line_feeds = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' && (i == 0 || bytes[i - 1] != '\r'))
            return false;
        line_feeds += bytes[i] == '\n';
    }
    return line_feeds >= least_line_feeds;
}

bool gcd_identify(const uint8_t *start, size_t size, gcd_input_kind *kind, ep_error *error)
{
    static const mark signatures[] = {[GCD_INPUT_NETTRACE] = MARK(0, EP_NETTRACE_MAGIC),
                                      [GCD_INPUT_GCDUMP] = MARK(0, "\x14\0\0\0" GCD_SIGNATURE)};
    if (size == 0)
        return ep_fail(error, EP_E_MALFORMED, "it is empty; check that the collection or the copy finished");
    *kind = GCD_INPUT_CORE;
    if (is_core(start, size))
        return true;
    for (size_t i = 0; i < EP_COUNT_OF(other_kinds); i++)
        if (has_mark(start, size, other_kinds[i].marks[0]) && has_mark(start, size, other_kinds[i].marks[1]))
            return ep_fail(error, EP_E_UNSUPPORTED, "this is %s", other_kinds[i].description);
    for (*kind = 0; *kind < EP_COUNT_OF(signatures); ++*kind) {
        const mark *signature = &signatures[*kind];
        if (has_mark(start, size, *signature))
            return true;
        if (size < signature->size && memcmp(start, signature->bytes, size) == 0)
            return ep_fail(error, EP_E_MALFORMED, "it is cut off at byte %zu; copy it again", size);
    }
    if (has_later_signature(start, size))
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "this is a dump with text in front of it, such as a terminal or a login script "
                       "adds; " GCD_MANGLED_ADVICE);
    if (is_recoded(start, size))
        return ep_fail(
            error, EP_E_UNSUPPORTED,
            "this is a dump that was converted to UTF-16, as PowerShell's '>' does; " GCD_MANGLED_ADVICE);
    return ep_fail(error, EP_E_MALFORMED,
                   "this is neither a .gcdump nor a .nettrace (no signature at byte 0); to get a heap "
                   "dump, " COLLECT_ADVICE);
}
