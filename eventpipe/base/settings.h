/* Settings in the environment. */
#ifndef EP_SETTINGS_H
#define EP_SETTINGS_H

/* DOTNET_<name>, or else COMPlus_<name>. NULL if both are unset or empty, and in a setuid program. */
const char *ep_setting(const char *name);

/* Cuts the spaces off the end of a value, and returns its start without them. */
const char *ep_trimmed(char *text);

#endif
