/* Moved. */
#include "eventpipe/base/guest.h"
