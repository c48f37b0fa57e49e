/* What to call each part of the memory, when its growth matters, and what to do about it. */
#ifndef GCD_PART_WORDING_H
#define GCD_PART_WORDING_H

#include "gcdump/heap/parts.h"

#define GCD_READ_MEMORY "take the dumps from memory (.NET 8 or later; in a pod, `gcdump run` allows it)"

typedef enum gcd_risk {
    GCD_RISK_FATAL,
    GCD_RISK_UNSEEN_BY_GC,
    GCD_RISK_RECLAIMED,
    GCD_RISK_COLLECTED,
    GCD_RISK_UNKNOWN,
} gcd_risk;

enum {
    /* It swells and shrinks with its neighbours, so it counts only if the whole grows with it. */
    GCD_PART_IS_LOOSE = 0x1,
    GCD_PART_IS_GC_SLACK = 0x2, /* Each collection moves bytes among these, so they are judged together. */
    GCD_PART_IS_FOR_CODE = 0x4, /* These too, while the count of assemblies or of dynamic methods grows. */
    GCD_PART_IS_GATED = 0x8,    /* A limit on growth counts it. */
    GCD_PART_IS_BLOCKS = 0x10,  /* It is judged by what was allocated, resident or not. */
    GCD_PART_IS_DETAIL = 0x20,  /* Its size alone does not put it in a table. */
};

typedef struct gcd_part_wording {
    const char *name, *title;
    uint64_t least; /* The growth that a healthy process does not show as it warms up or follows its load. */
    unsigned flags;
    /* The rest is for a part that can be a cause. */
    const char *what;
    const char *cause; /* The name to give as the cause, if not its own. */
    gcd_risk risk;
    const char *members;  /* What they are: "Files". */
    const char *counted;  /* What its count is of: "threads". */
    const char *note;     /* The words before its note. */
    const char *governor; /* The part whose count and settings bear on it. */
    const char *advice;
} gcd_part_wording;

/* In the order in which to show them. The last has no name. */
extern const gcd_part_wording gcd_part_wordings[];

/* NULL for a part that a later version recorded. */
const gcd_part_wording *gcd_wording_of(const char *name);
const char *gcd_risk_sentence(gcd_risk risk);

#endif
