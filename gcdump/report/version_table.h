/* Moved. */
#include "gcdump/report/wording.h"
