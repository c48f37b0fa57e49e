/* Moved. */
#include "gcdump/base/files.h"
