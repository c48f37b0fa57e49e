/* Binary search. */
#ifndef EP_SEARCH_H
#define EP_SEARCH_H

/* The first index below the count for which `is_before` is false, or else the count. `is_before` is an
 * expression in the variable that `index` names, and once false it must stay so for all higher indexes. The
 * index and the result have the count's type. */
#define EP_PARTITION_POINT(index, count, is_before)                      \
    __extension__({                                                      \
        __typeof__((count) + 0) ep_low = 0, ep_high = (count);           \
        while (ep_low < ep_high) {                                       \
            __typeof__(ep_low)(index) = ep_low + (ep_high - ep_low) / 2; \
            if (is_before)                                               \
                ep_low = (index) + 1;                                    \
            else                                                         \
                ep_high = (index);                                       \
        }                                                                \
        ep_low;                                                          \
    })

/* In structs sorted by a member, the index of the first whose member is at least the value, or above it; or
 * else the count. */
#define EP_FIRST_FROM(items, count, member, value) \
    EP_PARTITION_POINT(ep_at, count, (items)[ep_at].member < (value))
#define EP_FIRST_ABOVE(items, count, member, value) \
    EP_PARTITION_POINT(ep_at, count, (items)[ep_at].member <= (value))

#endif
