/* Runs programs on each of the .NET runtimes that `make setup` installs. */
#ifndef TESTS_COLLECT_RUNTIMES_H
#define TESTS_COLLECT_RUNTIMES_H

#include "tests/support/support.h"

/* The launcher of "3.1", "6", "8", "9", "10" (the SDK's own) or "11"; see missing_tool. */
const char *dotnet_launcher(const char *version);

/* Starts a program that was built for this version or an earlier one, and waits for its "ready" line.
 * The words are NAME=value settings, then the .dll and its arguments. */
child *start_dotnet_words(const char *version, const char *const *words);
#define start_dotnet(version, ...) start_dotnet_words(version, WORDS(__VA_ARGS__))

#endif
