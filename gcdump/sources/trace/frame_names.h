/* Moved. */
#include "gcdump/sources/trace/methods.h"
