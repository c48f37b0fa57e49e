#include "gcdump/sources/unpack/decoder.h"

#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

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

bool gcd_is_compressed(const uint8_t *start, size_t size)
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
