/* Moved. */
#include "eventpipe/server/replies.h"
