/* Moved. */
#include "tools/gcdump/path_output.h"
