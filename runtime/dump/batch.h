/* Moved. */
#include "runtime/dump/describe.h"
