/* Moved. */
#include "gcdump/heap/parts.h"
