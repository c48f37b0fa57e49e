/* Moved. */
#include "gcdump/collect/spool.h"
