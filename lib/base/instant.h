/* Times in ISO 8601, as numbers that compare. */
#ifndef BASE_INSTANT_H
#define BASE_INSTANT_H

#include <stdint.h>

#define NO_INSTANT INT64_MIN /* earlier than all others */

/* Microseconds since a fixed day, or NO_INSTANT if the text is no such time. It may end after any
 * part of "2026-01-31T12:00:00.000+05:30", and without a zone it is in UTC. */
int64_t instant_of(const char *text);

#endif
