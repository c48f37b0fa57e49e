/* Moved. */
#include "tests/files/builder.h"
