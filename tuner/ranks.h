/* Sharing the problems among the processes of mpirun or srun. It needs no MPI library: launchers
 * leave each process's rank in its environment. */
#ifndef TUNER_RANKS_H
#define TUNER_RANKS_H

#include <vkern/base.h>

typedef struct rank_share {
    int64_t rank, count; /* from 0; a process on its own is 0 of 1 */
    int64_t local_rank;  /* among those on its host */
} rank_share;

/* `given` is "RANK/COUNT", or NULL to ask the environment. */
vkern_status rank_share_find(const char *given, rank_share *share);

/* The path with each "{rank}" replaced, for the caller to free. NULL without memory. */
char *rank_path(const char *path, const rank_share *share);

#endif
