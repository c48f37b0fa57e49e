/* Names a NativeAOT program's dump from its symbols. */
#ifndef GCD_NATIVEAOT_SYMBOLS_H
#define GCD_NATIVEAOT_SYMBOLS_H

#include "gcdump/base/observer.h"
#include "gcdump/heap/heap.h"

/* For a heap that has no indexes yet. The object that holds a class's statics gets the type
 * "[statics of Class]". A file from another build gives a warning and changes nothing. Fails if the file
 * cannot be read or memory runs out. */
bool gcd_name_from_symbols(gcd_heap *heap, const char *path, const gcd_observer *observer, ep_error *error);

#endif
