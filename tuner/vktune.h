/* The things that vktune does. Each returns the exit status. */
#ifndef TUNER_VKTUNE_H
#define TUNER_VKTUNE_H

#include "cli/command.h"
#include "tune/tuning.h"
#include "tuner/ranks.h"

typedef enum tuner_option {
    OPTION_BUDGET,
    OPTION_STRATEGY,
    OPTION_TRIALS,
    OPTION_FRESH,
    OPTION_TIMEOUT,
    OPTION_SEED,
    OPTION_SHARE,
    OPTION_REPLAY,
    OPTION_SHIPPED,
    OPTION_WINNERS,
    OPTION_STALE,
    OPTION_STALE_WINNERS,
    OPTION_MEASUREMENTS,
    OPTION_DRY_RUN,
    OPTION_COUNT
} tuner_option;

/* How long a command that only reads waits for a writer. */
#define READING_PATIENCE_SECONDS 10.0

typedef struct request {
    const command *command;
    const char *database; /* NULL if there is no place for one */
    tuning_settings settings;
    rank_share share;
    const char *const *files;
    int file_count;
} request;

/* NULL if it was not given. */
static inline const char *option_of(const request *request, tuner_option option) {
    return request->command->own_options[option].value;
}

int tune_devices(const request *request);
int replay_search(const request *request);
int show_profile(const request *request);
int export_profile(const request *request);
int merge_profiles(const request *request);
int prune_profile(const request *request);
int check_winners(const request *request);
int contribute_profile(const request *asked);

/* The parts of export_profile. The first says why not. */
bool may_export_to(const request *request);
int export_rows(const request *request, bool only_winners);

#endif
