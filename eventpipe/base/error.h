/* How every library here reports a failure: return false or NULL, and fill the caller's ep_error. */
#ifndef EP_ERROR_H
#define EP_ERROR_H

#include <stdbool.h>
#include <stdint.h>

#define EP_PRINTF(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))
#define EP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* An amount cannot go below zero. */
static inline uint64_t ep_minus(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

typedef enum ep_status {
    EP_OK = 0,
    EP_E_MEMORY,
    EP_E_SYSTEM,      /* A system call failed; see ep_error.system_error. */
    EP_E_MALFORMED,   /* The bytes are not what their format says. */
    EP_E_UNSUPPORTED, /* Understood, but not something that we can do. */
    EP_E_LIMIT,       /* Past a documented limit, or refused to spare the target. */
    EP_E_NOT_FOUND,
    EP_E_TIMEOUT,
    EP_E_CANCELLED,
    EP_E_ARGUMENT, /* The caller asked for something that makes no sense. */
} ep_status;

#define EP_MOST_REMEDIES 8

/* A way out that takes an option of the caller's, and where the message words it. */
typedef struct ep_remedy {
    unsigned short code; /* The library's own; 0 ends a list. */
    unsigned short start, length;
} ep_remedy;

/* The message is for a person: lower-case start, the cause, then the next step. It may quote
 * untrusted text, so whoever prints it escapes it. */
typedef struct ep_error {
    ep_status status;
    int system_error; /* errno, or 0. */
    char message[1024];
    ep_remedy remedies[EP_MOST_REMEDIES]; /* In the message's order. */
} ep_error;

/* All of these accept a NULL error and allocate nothing. */
void ep_error_set(ep_error *error, ep_status status, const char *format, ...) EP_PRINTF(3, 4);
/* Appends ": " and the text of the current errno. */
void ep_error_set_errno(ep_error *error, const char *format, ...) EP_PRINTF(2, 3);
/* Puts "<context>: " before the message. */
void ep_error_prefix(ep_error *error, const char *format, ...) EP_PRINTF(2, 3);
/* Puts "; <advice>" after the message. */
void ep_error_advise(ep_error *error, const char *format, ...) EP_PRINTF(2, 3);

static inline bool ep_failed(void)
{
    return false;
}

/* For `return ep_fail(...)`. Macros, so that static analysis sees the false. */
#define ep_fail(error, status, ...) (ep_error_set(error, status, __VA_ARGS__), ep_failed())
#define ep_fail_errno(error, ...) (ep_error_set_errno(error, __VA_ARGS__), ep_failed())
#define ep_fail_memory(error, purpose) ep_fail(error, EP_E_MEMORY, "out of memory for %s", purpose)

/* For work that goes on past a failure and keeps the first one's message. False once it has failed. */
static inline bool ep_have_memory(bool allocated, bool *failed, ep_error *error, const char *purpose)
{
    if (!allocated && !*failed)
        *failed = !ep_fail_memory(error, purpose);
    return !*failed;
}

#endif
