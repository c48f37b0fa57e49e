/* The release. The Makefile reads it from here. */
#ifndef EP_VERSION_H
#define EP_VERSION_H

#define EP_VERSION "0.2.0"

#endif
