/* A fully measured search space in CSV: a header, a column for each parameter, and one for the
 * time. That is the last, unless only others have a name that begins with "time". */
#ifndef TUNER_SPACE_FILE_H
#define TUNER_SPACE_FILE_H

#include "base/list.h"

typedef struct measured_space {
    int axis_count;
    LIST_OF(double) values; /* row by row; each different word stands as a number */
    LIST_OF(double) times;  /* NaN for a configuration that failed */
} measured_space;

/* Release the space after a failure too. */
vkern_status space_file_read(const char *path, measured_space *space);
void measured_space_release(measured_space *space);

#endif
