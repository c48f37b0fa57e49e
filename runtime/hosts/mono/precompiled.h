/* Moved. */
#include "runtime/hosts/mono/stacks.h"
