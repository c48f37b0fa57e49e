/* Moved. */
#include "gcdump/heap/types.h"
