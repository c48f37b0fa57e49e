/* Tells what a file is, and decompresses it. */
#include "gcdump/sources/unpack/identify.h"

#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "eventpipe/nettrace/format.h"
#include "gcdump/sources/gcdump_file/primitives.h"

/* Decompresses a stream of gzip, zstd, xz or lz4. libarchive's own filters do not serve: they ignore gzip's
 * checksum, stop before any checksum that follows a tar's end, and refuse the window of `zstd --long`. */

typedef enum outcome {
    IN_FRAME,
    BETWEEN_FRAMES,
    DAMAGED,
    NO_MEMORY
} outcome;

/* A step moves the start of each range past the bytes that it has used. */
typedef struct range {
    uint8_t *at, *end;
} range;

typedef struct codec {
    const char *magic;
    bool (*open)(gcd_decoder *decoder);
    outcome (*step)(gcd_decoder *decoder, range *in, range *out);
    void (*close)(gcd_decoder *decoder);
} codec;

struct gcd_decoder {
    gcd_read_bytes *read;
    void *context;
    const codec *codec; /* NULL for plain bytes. */
    union {
        z_stream gzip;
        ZSTD_DCtx *zstd;
        lzma_stream xz;
        LZ4F_dctx *lz4;
    };
    outcome state;
    const char *cause; /* Of damage. */
    bool has_all_input, is_cut;
    uint64_t bytes_read;
    range in;
    uint8_t input[128 << 10];
};

static size_t left(const range *bytes)
{
    return (size_t)(bytes->end - bytes->at);
}

static bool open_gzip(gcd_decoder *decoder)
{
    const int with_gzip_header = 16;
    return inflateInit2(&decoder->gzip, MAX_WBITS + with_gzip_header) == Z_OK;
}

static outcome step_gzip(gcd_decoder *decoder, range *in, range *out)
{
    z_stream *stream = &decoder->gzip;
    /* As gzip itself does, pass over padding after the last member. */
    if (decoder->state == BETWEEN_FRAMES && (left(in) == 0 || *in->at != 0x1F)) {
        in->at = in->end;
        return BETWEEN_FRAMES;
    }
    stream->next_in = in->at;
    stream->avail_in = (uInt)left(in);
    stream->next_out = out->at;
    stream->avail_out = (uInt)left(out);
    int status = inflate(stream, Z_NO_FLUSH);
    in->at = stream->next_in;
    out->at = stream->next_out;
    decoder->cause = stream->msg;
    if (status == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? BETWEEN_FRAMES : DAMAGED;
    if (status == Z_MEM_ERROR)
        return NO_MEMORY;
    return status == Z_OK || status == Z_BUF_ERROR ? IN_FRAME : DAMAGED;
}

static void close_gzip(gcd_decoder *decoder)
{
    inflateEnd(&decoder->gzip);
}

/* The window's pages are touched only as output fills them, so a large one costs a small file nothing. */
static bool open_zstd(gcd_decoder *decoder)
{
    int largest_window = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound;
    decoder->zstd = ZSTD_createDCtx();
    return decoder->zstd &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, largest_window));
}

static outcome step_zstd(gcd_decoder *decoder, range *in, range *out)
{
    ZSTD_inBuffer from = {in->at, left(in), 0};
    ZSTD_outBuffer to = {out->at, left(out), 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);
    in->at += from.pos;
    out->at += to.pos;
    if (!ZSTD_isError(result))
        return result == 0 ? BETWEEN_FRAMES : IN_FRAME;
    decoder->cause = ZSTD_getErrorName(result);
    return ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? NO_MEMORY : DAMAGED;
}

static void close_zstd(gcd_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
}

static bool open_xz(gcd_decoder *decoder)
{
    return lzma_stream_decoder(&decoder->xz, UINT64_MAX, LZMA_CONCATENATED) == LZMA_OK;
}

static outcome step_xz(gcd_decoder *decoder, range *in, range *out)
{
    lzma_stream *stream = &decoder->xz;
    stream->next_in = in->at;
    stream->avail_in = left(in);
    stream->next_out = out->at;
    stream->avail_out = left(out);
    lzma_ret status = lzma_code(stream, decoder->has_all_input ? LZMA_FINISH : LZMA_RUN);
    in->at = in->end - stream->avail_in;
    out->at = stream->next_out;
    decoder->cause = "bad xz data or checksum";
    if (status == LZMA_STREAM_END)
        return BETWEEN_FRAMES;
    if (status == LZMA_MEM_ERROR)
        return NO_MEMORY;
    return status == LZMA_OK || status == LZMA_BUF_ERROR ? IN_FRAME : DAMAGED;
}

static void close_xz(gcd_decoder *decoder)
{
    lzma_end(&decoder->xz);
}

static bool open_lz4(gcd_decoder *decoder)
{
    return !LZ4F_isError(LZ4F_createDecompressionContext(&decoder->lz4, LZ4F_VERSION));
}

static outcome step_lz4(gcd_decoder *decoder, range *in, range *out)
{
    size_t used = left(in), made = left(out);
    size_t result = LZ4F_decompress(decoder->lz4, out->at, &made, in->at, &used, NULL);
    if (LZ4F_isError(result)) {
        decoder->cause = LZ4F_getErrorName(result);
        return strstr(decoder->cause, "allocation") ? NO_MEMORY : DAMAGED;
    }
    in->at += used;
    out->at += made;
    return result == 0 ? BETWEEN_FRAMES : IN_FRAME;
}

static void close_lz4(gcd_decoder *decoder)
{
    LZ4F_freeDecompressionContext(decoder->lz4);
}

static const codec *codec_of(const uint8_t *start, size_t size)
{
    static const codec codecs[] = {
        {"\x1F\x8B", open_gzip, step_gzip, close_gzip},
        {"\x28\xB5\x2F\xFD", open_zstd, step_zstd, close_zstd},
        {"\x50\x2A\x4D\x18", open_zstd, step_zstd, close_zstd}, /* pzstd begins with a frame to skip. */
        {"\3757zXZ", open_xz, step_xz, close_xz},
        {"\x04\x22\x4D\x18", open_lz4, step_lz4, close_lz4},
    };
    for (size_t i = 0; i < EP_COUNT_OF(codecs); i++)
        if (size >= strlen(codecs[i].magic) && memcmp(start, codecs[i].magic, strlen(codecs[i].magic)) == 0)
            return &codecs[i];
    return NULL;
}

static bool is_compressed(const uint8_t *start, size_t size)
{
    return codec_of(start, size) != NULL;
}

static outcome step_plain(range *in, range *out)
{
    size_t size = left(in) < left(out) ? left(in) : left(out);
    memcpy(out->at, in->at, size);
    in->at += size;
    out->at += size;
    return BETWEEN_FRAMES;
}

static bool refill(gcd_decoder *decoder, ep_error *error)
{
    if (left(&decoder->in) > 0 || decoder->has_all_input)
        return true;
    ssize_t count = decoder->read(decoder->context, decoder->input, sizeof decoder->input, error);
    if (count < 0)
        return false;
    decoder->in = (range){decoder->input, decoder->input + count};
    decoder->bytes_read += (uint64_t)count;
    decoder->has_all_input = (size_t)count < sizeof decoder->input;
    return true;
}

gcd_decoder *gcd_decoder_open(gcd_read_bytes *read, void *context, ep_error *error)
{
    gcd_decoder *decoder = calloc(1, sizeof *decoder);
    bool ok = decoder || ep_fail_memory(error, "unpacking it");
    if (ok) {
        decoder->read = read;
        decoder->context = context;
        decoder->in = (range){decoder->input, decoder->input};
        ok = refill(decoder, error);
    }
    if (ok && (decoder->codec = codec_of(decoder->input, left(&decoder->in))))
        ok = decoder->codec->open(decoder) || ep_fail_memory(error, "unpacking it");
    if (!ok)
        gcd_decoder_close(decoder);
    return ok ? decoder : NULL;
}

void gcd_decoder_close(gcd_decoder *decoder)
{
    if (decoder && decoder->codec)
        decoder->codec->close(decoder);
    free(decoder);
}

bool gcd_fail_unpacking(ep_error *error, uint64_t offset, const char *cause)
{
    return ep_fail(error, EP_E_MALFORMED,
                   "its compression is damaged or cut off near byte %llu (%s); copy it again",
                   (unsigned long long)offset, cause && *cause ? cause : "no cause given");
}

ssize_t gcd_decoder_read(gcd_decoder *decoder, uint8_t *bytes, size_t size, ep_error *error)
{
    range out = {bytes, bytes + size}, *in = &decoder->in;
    while (left(&out) > 0 && decoder->state <= BETWEEN_FRAMES && !decoder->is_cut) {
        if (!refill(decoder, error))
            return -1;
        bool is_starved = left(in) == 0;
        if (is_starved && decoder->state == BETWEEN_FRAMES)
            break;
        const uint8_t *before = out.at;
        decoder->state = decoder->codec ? decoder->codec->step(decoder, in, &out) : step_plain(in, &out);
        decoder->is_cut = is_starved && out.at == before && decoder->state == IN_FRAME;
    }
    if (decoder->state == NO_MEMORY)
        (void)ep_fail_memory(error, "unpacking it");
    if (decoder->state == DAMAGED)
        gcd_fail_unpacking(error, gcd_decoder_consumed(decoder), decoder->cause);
    return decoder->state <= BETWEEN_FRAMES ? out.at - bytes : -1;
}

bool gcd_decoder_is_cut(const gcd_decoder *decoder)
{
    return decoder->is_cut;
}

uint64_t gcd_decoder_consumed(const gcd_decoder *decoder)
{
    return decoder->bytes_read - left(&decoder->in);
}

/* Tells what a file is by its first bytes. */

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
    return is_compressed(start, size) || gcd_is_zip(start, size) || has_mark(start, size, tar);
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
