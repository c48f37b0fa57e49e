/* Moved. */
#include "gcdump/sources/nativeaot/symbols.h"
