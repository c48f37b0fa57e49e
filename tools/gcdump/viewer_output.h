/* Moved. */
#include "tools/gcdump/file_output.h"
