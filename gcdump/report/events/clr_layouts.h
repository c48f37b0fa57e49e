/* The runtime provider's common events that nothing here writes or acts on, and so are only listed. */
#ifndef GCD_CLR_LAYOUTS_H
#define GCD_CLR_LAYOUTS_H

#include "eventpipe/base/codec.h"

typedef struct gcd_clr_layout {
    uint32_t id;
    const char *name;
    /* "Name:T ...", where T is 1, 2, 4 or 8 for a number of that many bytes, f for 4 bytes of flags,
     * x for an id of 8, p for a pointer, d for a double and s for text. A "|" stands where an
     * earlier version of the event ends. */
    const char *fields;
} gcd_clr_layout;

/* NULL for an event that is not in the table. */
const gcd_clr_layout *gcd_find_clr_layout(uint32_t event_id);
/* Passes the payload's fields to its visitor. Their names last only for that call. */
void gcd_list_clr_fields(const gcd_clr_layout *layout, ep_codec *payload);

#endif
