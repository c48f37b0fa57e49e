/* All that one process's series says: where its memory grew, and what leaks. */
#ifndef GCD_JUDGEMENT_H
#define GCD_JUDGEMENT_H

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/memory/process_trend.h"

/* How near a container is to its limit. */
typedef struct gcd_outlook {
    uint64_t limit_bytes, charged_bytes; /* Of the charge, what cannot be reclaimed. 0 if not known. */
    double per_hour;
    uint64_t remaining_ms; /* Until the limit at this rate; 0 if that is not in sight. */
} gcd_outlook;

gcd_outlook gcd_outlook_of(uint64_t limit_bytes, uint64_t earlier_charge, uint64_t charge, uint64_t span_ms);

typedef struct gcd_outlook_sentence {
    char text[224];
} gcd_outlook_sentence;

/* Empty unless some time remains. */
gcd_outlook_sentence gcd_outlook_text(const gcd_outlook *outlook);

/* A series in a few figures, from its first dump to its last. It borrows nothing. */
typedef struct gcd_pace {
    uint64_t span_ms; /* 0 if it is not known. */
    int64_t heap_growth;
    const char *cause,
        *cause_what; /* The name and the words for the part that holds most of the growth, or NULL. */
    uint64_t cause_bytes;
    gcd_outlook outlook; /* It has a rate only with a suspect, or a cause that can kill. */
} gcd_pace;

/* It borrows from the series. All zero is empty. */
typedef struct gcd_judgement {
    gcd_process_trend trend;
    gcd_leaks leaks;
    gcd_pace pace;
} gcd_judgement;

/* The series must have a dump, and its last summary must be full. On failure there is nothing to free. */
bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error);
void gcd_judgement_free(gcd_judgement *judgement);

/* The module that the suspect's library_version is of, or NULL. */
static inline const char *gcd_library_name(const gcd_suspect *suspect)
{
    return suspect->library || !suspect->library_version ? suspect->library : basename(suspect->type->module);
}

#endif
