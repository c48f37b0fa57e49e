#include "gcdump/analysis/memory/process_trend.h"
