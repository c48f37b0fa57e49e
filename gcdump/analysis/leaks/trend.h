/* Until its last user has moved. */
#include "gcdump/analysis/compare/trend.h"
