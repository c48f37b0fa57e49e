/* Moved. */
#include "gcdump/sources/coreclr/methods.h"
