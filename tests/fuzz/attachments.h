/* An input of the attachments' fuzzer has a part for each of these, for each dump in turn. The fuzzer of
 * sites has the other attachments. */
#ifndef TESTS_FUZZ_ATTACHMENTS_H
#define TESTS_FUZZ_ATTACHMENTS_H

#include "gcdump/heap/packing.h"
#include "gcdump/heap/parts.h"
#include "gcdump/heap/state.h"

#define FUZZED_DUMPS 3U
#define FUZZED_NODES 24U /* That each dump adds. */

static const char *const fuzzed_attachments[] = {GCD_PARTS_ATTACHMENT,      GCD_GC_PARTS_ATTACHMENT,
                                                 GCD_CORE_PARTS_ATTACHMENT, GCD_NATIVE_ATTACHMENT,
                                                 GCD_STATE_ATTACHMENT,      GCD_DEAD_ATTACHMENT};

#endif
