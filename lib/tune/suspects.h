/* Without a worker, a variant that crashes or hangs ends the very process that would have stored
 * its verdict. So each step leaves a marker beside the database while it runs, and the next tuner
 * stores the variants in an abandoned one as suspects. */
#ifndef TUNE_SUSPECTS_H
#define TUNE_SUSPECTS_H

#include "os/marker.h"
#include "tune/tuning.h"

/* A request to end the process blames nothing until the step has hung. Gives NULL where no marker
 * can be written, which must not stop a tuner. */
os_marker *suspects_mark(const tuning *tuning, const db_row *variants, int count,
                         double hung_after_seconds);

/* Comes before the first mark. */
vkern_status suspects_collect(tuning *tuning, const char *database);

#endif
