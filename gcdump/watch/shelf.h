/* Moved. */
#include "gcdump/watch/watch.h"
