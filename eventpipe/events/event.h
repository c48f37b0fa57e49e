/* Moved. */
#include "eventpipe/events/event_type.h"
