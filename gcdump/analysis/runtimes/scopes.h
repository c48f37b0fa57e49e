#include "gcdump/analysis/runtimes/names.h"
