/* Moved. */
#include "gcdump/heap/survivors.h"
