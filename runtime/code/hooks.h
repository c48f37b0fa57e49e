/* Moved. */
#include "runtime/code/emitter.h"
