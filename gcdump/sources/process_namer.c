#include "gcdump/sources/process_namer.h"

#include <errno.h>

#include "gcdump/sources/coreclr/namer.h"

#define WHAT_IS_ADDED "the names of fields, of statics' classes, of outer classes and of methods"

gcd_open_namer gcd_open_process_namer(pid_t pid, const gcd_observer *observer)
{
    gcd_open_namer open = {0};
    ep_error error;
    gcd_clr *clr = gcd_clr_open_process(pid, &error);
    if (clr && gcd_clr_namer_open(clr, &open, &error))
        return open;
    if (error.status == EP_E_SYSTEM && (error.system_error == EPERM || error.system_error == EACCES))
        gcd_notify(observer, GCD_NOTICE,
                   "The right to trace the process would add " WHAT_IS_ADDED ": run as root, or with "
                   "CAP_SYS_PTRACE (Docker: --cap-add SYS_PTRACE; Kubernetes: add SYS_PTRACE to "
                   "securityContext.capabilities, or use kubectl debug --profile=general)");
    else
        gcd_notify(observer, GCD_NOTICE, "The dump lacks " WHAT_IS_ADDED ": %s", error.message);
    return open;
}
