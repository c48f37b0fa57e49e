/* Moved. */
#include "gcdump/report/events/trace_walk.h"
