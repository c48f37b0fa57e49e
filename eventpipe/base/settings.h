/* .NET's settings in the environment. */
#ifndef EP_SETTINGS_H
#define EP_SETTINGS_H

/* DOTNET_<name>, or else COMPlus_<name>. NULL if both are unset or empty, and in a setuid program. */
const char *ep_setting(const char *name);

#endif
