/* Moved. */
#include "tools/gcdump/selection.h"
