/* Moved. */
#include "gcdump/analysis/fleet/fleet.h"
