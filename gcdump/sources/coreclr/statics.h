/* Moved. */
#include "gcdump/sources/coreclr/fields.h"
