#include "gcdump/sources/assemblies/metadata.h"
