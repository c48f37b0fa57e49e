/* Takes an export's bytes to its file. The kernel needs about as long for that as a format does to make them.
 */
#include <errno.h>

#include "eventpipe/base/io.h"
#include "gcdump/report/export/formats.h"

static void write_leaving(void *argument)
{
    gcd_export_job *job = argument;
    if (!ep_write_whole(job->file->fd, job->leaving.bytes, job->leaving.size))
        job->write_error = errno;
}

static bool wait_for_writer(gcd_export_job *job)
{
    gcd_side_task_finish(&job->writer);
    job->out.failed |= job->write_error != 0;
    return !job->out.failed;
}

bool gcd_export_pass_on(gcd_export_job *job)
{
    if (!wait_for_writer(job))
        return false;
    ep_buffer spare = job->leaving;
    job->leaving = job->out;
    job->out = spare;
    job->out.size = 0;
    gcd_side_task_start(&job->writer, write_leaving, job);
    return true;
}

bool gcd_export_flush(gcd_export_job *job)
{
    return gcd_export_pass_on(job) && wait_for_writer(job);
}
