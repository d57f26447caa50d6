#include "tuner/ranks.h"

#include "base/error.h"
#include "base/numbers.h"
#include "os/process.h"
#include <inttypes.h>
#include <stdlib.h>

/* mpirun comes first, since it may itself run in a job of Slurm's. */
static const struct {
    const char *rank, *count, *local_rank;
} launchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
                 {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
                 {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"}};

/* A batch script's own shell has a rank and the job's count of tasks, but runs only once. */
static bool is_batch_script(const char *count_name) {
    return strcmp(count_name, "SLURM_NTASKS") == 0 && os_setting("SLURM_JOB_ID") &&
           !os_setting("SLURM_STEP_ID");
}

static bool is_sound(const rank_share *share) {
    return share->rank >= 0 && share->rank < share->count;
}

static vkern_status ask_environment(rank_share *share) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *rank = os_setting(launchers[i].rank), *count = os_setting(launchers[i].count);
        if (!rank || !count || is_batch_script(launchers[i].count))
            continue;
        if (!text_to_integer(rank, &share->rank) || !text_to_integer(count, &share->count) ||
            !is_sound(share))
            return FAIL(VKERN_ERROR_ARGUMENT, "%s=%.20s is no rank among %s=%.20s",
                        launchers[i].rank, rank, launchers[i].count, count);
        const char *local = os_setting(launchers[i].local_rank);
        local = local ? local : os_setting("SLURM_LOCALID");
        if (!local || !text_to_integer(local, &share->local_rank) || share->local_rank < 0)
            share->local_rank = share->rank;
        break;
    }
    return VKERN_OK;
}

vkern_status rank_share_find(const char *given, rank_share *share) {
    *share = (rank_share){.count = 1};
    if (!given)
        return ask_environment(share);
    if (!text_read_integer(&given, &share->rank) || *given++ != '/' ||
        !text_to_integer(given, &share->count) || !is_sound(share))
        return FAIL(VKERN_ERROR_ARGUMENT, "--share takes RANK/COUNT, such as 0/4 to 3/4");
    share->local_rank = share->rank;
    return VKERN_OK;
}

char *rank_path(const char *path, const rank_share *share) {
    static const char mark[] = "{rank}";
    const char *at = strstr(path, mark);
    if (!at)
        return text_format("%s", path);
    char *rest = rank_path(at + strlen(mark), share);
    char *whole =
        rest ? text_format("%.*s%" PRId64 "%s", (int)(at - path), path, share->rank, rest) : NULL;
    free(rest);
    return whole;
}
