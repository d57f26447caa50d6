/* vktune prune: deleting the rows that no longer do any good. */
#include "os/file.h"
#include "tuner/survey.h"
#include <math.h>

typedef struct pruning {
    const request *request;
    db_writer *writer;                /* NULL in a dry run */
    table current;                    /* the models and problems that have a current winner */
    size_t deleted[2], stale_kept[2]; /* measurements, and winners */
} pruning;

static uint64_t key_of(const db_row *row) {
    const uint64_t model = (uint64_t)row->device.vendor_id << 32 ^ (uint64_t)row->device.model_id;
    return hash_text(hash_text(model, row->device.name), row->problem);
}

static vkern_status note_current(void *context, const surveyed *found) {
    table *current = &((pruning *)context)->current;
    const uint64_t key = key_of(found->row);
    if (found->standing != STANDING_CURRENT)
        return VKERN_OK;
    return table_find_or_insert(current, &key, sizeof key, "", 1) ? VKERN_OK : FAIL_HOST_MEMORY();
}

/* What is stale here may be current on another host or in another build, so it goes only on
 * request. Nor need that build find invalid what this one does. */
static bool must_go(const pruning *pruning, const surveyed *found) {
    const bool takes_stale = option_of(pruning->request, OPTION_STALE);
    if (!found->row->is_winner)
        return (takes_stale && is_stale(found->standing)) ||
               option_of(pruning->request, OPTION_MEASUREMENTS);
    const bool takes_all = option_of(pruning->request, OPTION_STALE_WINNERS);
    if (found->standing == STANDING_INVALID)
        return takes_stale || takes_all ||
               (found->kinship == KIN_SAME_DRIVER && found->is_of_this_build);
    const uint64_t key = key_of(found->row);
    return is_stale(found->standing) &&
           (takes_all || (takes_stale && table_find(&pruning->current, &key, sizeof key)));
}

static vkern_status prune_row(void *context, const surveyed *found) {
    pruning *pruning = context;
    if (!must_go(pruning, found)) {
        pruning->stale_kept[found->row->is_winner] += is_stale(found->standing);
        return VKERN_OK;
    }
    pruning->deleted[found->row->is_winner]++;
    return pruning->writer ? db_delete(pruning->writer, found->row) : VKERN_OK;
}

static vkern_status prune_rows(pruning *pruning) {
    TRY(survey_profile(pruning->request, pruning->writer, true, note_current, pruning));
    return survey_profile(pruning->request, pruning->writer, false, prune_row, pruning);
}

static vkern_status prune(pruning *pruning) {
    const char *path = pruning->request->database;
    /* Reading a missing database says so, where writing would create it. */
    if (option_of(pruning->request, OPTION_DRY_RUN) || !path ||
        os_path_kind_of(path) == OS_PATH_MISSING)
        return prune_rows(pruning);
    TRY(db_writer_open(path, INFINITY, &pruning->writer));
    TRY(db_begin(pruning->writer));
    TRY(db_end(pruning->writer, prune_rows(pruning)));
    return error_in("the rows are deleted, but the file keeps its size",
                    db_compact(pruning->writer));
}

int prune_profile(const request *request) {
    pruning pruning = {.request = request};
    const vkern_status status = prune(&pruning);
    db_writer_close(pruning.writer);
    table_clear(&pruning.current, NULL, NULL);
    if (status != VKERN_OK)
        return command_fail(request->command);
    printf("%s winners: %zu, measurements: %zu\n",
           option_of(request, OPTION_DRY_RUN) ? "would delete" : "deleted", pruning.deleted[1],
           pruning.deleted[0]);
    if (pruning.stale_kept[0] > 0)
        printf("kept stale measurements, which other hosts or builds may use: %zu; --stale deletes "
               "them\n",
               pruning.stale_kept[0]);
    if (pruning.stale_kept[1] > 0)
        printf("kept stale winners that may still serve: %zu; --stale-winners deletes them\n",
               pruning.stale_kept[1]);
    return EXIT_DONE;
}
