/* Moved. */
#include "gcdump/heap/packing.h"
