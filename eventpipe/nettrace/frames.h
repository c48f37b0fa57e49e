/* The outer layer of a trace: its header, and the frames around its blocks. Private to the reader.
 * Each call gives EP_TRACE_EVENT for "go on", and changes nothing when the file is cut. */
#ifndef EP_NETTRACE_FRAMES_H
#define EP_NETTRACE_FRAMES_H

#include "eventpipe/base/file_window.h"
#include "eventpipe/nettrace/reader.h"

/* Version 6's numbers. */
typedef enum ep_block_kind {
    EP_BLOCK_END,
    EP_BLOCK_TRACE,
    EP_BLOCK_EVENTS,
    EP_BLOCK_METADATA,
    EP_BLOCK_SEQUENCE_POINT,
    EP_BLOCK_STACKS,
    EP_BLOCK_THREADS,
    EP_BLOCK_REMOVED_THREADS,
    EP_BLOCK_LABELS,
} ep_block_kind;

typedef struct ep_block_frame {
    unsigned kind;
    uint64_t start, end; /* Of the content, all of which is in the file. */
    uint64_t next;       /* Where the next frame starts. */
} ep_block_frame;

/* The header counts as a frame, of which only `next` is set. */
ep_trace_step ep_read_trace_header(ep_file_window *file, ep_trace_info *info, ep_block_frame *frame,
                                   ep_error *error);
/* Moves to the frame at frame->next. */
ep_trace_step ep_read_block_frame(ep_file_window *file, uint32_t version, ep_block_frame *frame,
                                  ep_error *error);

#endif
