/* Moved. */
#include "gcdump/collect/sessions.h"
