/* The runtime provider's events about code, which follow from the host's reports. */
#ifndef GCRT_CODE_REPORTS_H
#define GCRT_CODE_REPORTS_H

#include "eventpipe/server/provider.h"

extern ep_provider gcrt_code_provider;

#endif
