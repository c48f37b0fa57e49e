/* Moved. */
#include "tools/gcdump/target_input.h"
