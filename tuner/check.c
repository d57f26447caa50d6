/* vktune check: verifying and timing the stored winners again, and renewing those that pass. */
#include "base/instant.h"
#include "os/process.h"
#include "tune/history.h"
#include "tuner/report.h"
#include "tuner/survey.h"
#include "tuner/worker.h"
#include <math.h>
#include <stdio.h>

enum { ROUNDS = 7 };

typedef struct stored_winner {
    problem *problem;
    config config;
    double seconds;
    standing standing;
    db_kinship kinship;
    bool is_of_this_build;
    int64_t time;
} stored_winner;

typedef struct checking {
    const request *request;
    const gpu_info *gpu;
    LIST_OF(stored_winner) winners;
    size_t unknown_count, width;
    tuning tuning;
} checking;

/* Of what is shipped, a device also uses its vendor's other models. */
static bool may_serve(const checking *checking, const db_device *device) {
    if (option_of(checking->request, OPTION_SHIPPED))
        return device->vendor_id == checking->gpu->facts.vendor_id;
    return db_kinship_of(device, checking->gpu) != KIN_STRANGER;
}

static vkern_status collect(void *context, const surveyed *found) {
    checking *checking = context;
    const db_row *row = found->row;
    if (!may_serve(checking, &row->device) || (row->is_set_aside && !found->is_of_this_build))
        return VKERN_OK;
    checking->unknown_count += found->standing == STANDING_UNKNOWN;
    if (found->standing == STANDING_UNKNOWN)
        return VKERN_OK;
    stored_winner winner = {.problem = malloc(found->problem->family->problem_bytes),
                            .config = found->config,
                            .seconds = row->seconds,
                            .standing = found->standing,
                            .kinship = db_kinship_of(&row->device, checking->gpu),
                            .is_of_this_build = found->is_of_this_build,
                            .time = instant_of(row->time)};
    if (!winner.problem || LIST_APPEND(&checking->winners, winner) != VKERN_OK) {
        free(winner.problem);
        return FAIL_HOST_MEMORY();
    }
    memcpy(winner.problem, found->problem, found->problem->family->problem_bytes);
    checking->width = MAX(checking->width, strlen(problem_print(winner.problem).text));
    return VKERN_OK;
}

/* Of a problem's winners under several drivers, the one that serves comes first. */
static int in_order_of_service(const void *first, const void *second) {
    const stored_winner *a = first, *b = second;
    int order = strcmp(problem_print(a->problem).text, problem_print(b->problem).text);
    order = order ? order : (int)b->kinship - (int)a->kinship;
    order = order ? order : b->is_of_this_build - a->is_of_this_build;
    return order ? order : (b->time > a->time) - (b->time < a->time);
}

typedef struct findings {
    bool is_right;
    bool is_known_faulty; /* and so was not run */
    double seconds, fallback_seconds;
} findings;

/* The fallback goes first, to be the witness. */
static vkern_status evaluate_beside_fallback(evaluator *evaluator, const config *stored,
                                             findings *found) {
    const problem *problem = evaluator->problem;
    const config fallback = problem->family->fallback(evaluator->tuning->gpu, problem);
    candidates *all = &evaluator->candidates;
    size_t place = 0;
    if (config_is_valid(evaluator->tuning->gpu, problem, &fallback))
        TRY(candidates_start_with(all, &fallback, &place));
    TRY(candidates_start_with(all, stored, &place));
    candidate *winner = &all->list.items[place];
    if (!gpu_is_software(evaluator->tuning->gpu))
        TRY(evaluator_compile(evaluator, (candidate *[]){all->list.items, winner}, (int)place + 1));
    double times[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i <= place; i++)
            TRY(evaluator_sample(evaluator, &all->list.items[i], &times[i][round]));
    TRY(evaluator_check_ragged(evaluator, winner));
    found->is_right = winner->state == FOUND_RIGHT;
    found->seconds = found->is_right ? median_of(times[place], ROUNDS) : NAN;
    if (all->list.items[0].state == FOUND_RIGHT &&
        config_distance(&all->list.items[0].config, &fallback) == 0)
        found->fallback_seconds = median_of(times[0], ROUNDS);
    return VKERN_OK;
}

static vkern_status check_one(checking *checking, const stored_winner *stored, bool may_renew,
                              findings *found) {
    outcome outcome = {.problem = stored->problem, .planned_count = 2};
    evaluator evaluator;
    evaluator_init(&evaluator, &checking->tuning, INFINITY, &outcome);
    /* A fault here deletes no winner of another driver or build, so it would fail every check. */
    vkern_status status =
        checking->tuning.database && is_stale(stored->standing)
            ? history_has_fault(&evaluator, &stored->config, &found->is_known_faulty)
            : VKERN_OK;
    if (status == VKERN_OK && !found->is_known_faulty)
        status = evaluate_beside_fallback(&evaluator, &stored->config, found);
    if (status == VKERN_OK && found->is_right && may_renew)
        status = evaluator_store_winner(&evaluator, &stored->config, found->seconds);
    evaluator_release(&evaluator);
    return status;
}

#define COLUMNS "%-*s  %9s  %9s  %9s  %-14s  %s\n"

static int check_all(checking *checking, progress *progress) {
    const command *command = checking->request->command;
    const int width = (int)MAX(checking->width, strlen("problem"));
    printf("%s, driver %s\n\n", checking->gpu->facts.name, checking->gpu->facts.driver);
    printf(COLUMNS, width, "problem", "stored", "now", "fallback", "was", "verdict");
    int exit_status = EXIT_DONE;
    problem_text last_renewed = {""};
    for (size_t i = 0; i < checking->winners.count; i++) {
        const stored_winner *stored = &checking->winners.items[i];
        const problem_text text = problem_print(stored->problem);
        const bool is_valid = config_is_valid(checking->gpu, stored->problem, &stored->config);
        findings found = {.seconds = NAN, .fallback_seconds = NAN};
        const vkern_status status =
            is_valid
                ? check_one(checking, stored, strcmp(text.text, last_renewed.text) != 0, &found)
                : VKERN_OK;
        progress_pause(progress);
        if (status == VKERN_ERROR_CANCELLED) {
            command_say(command, "stopped with %zu of %zu winners unchecked",
                        checking->winners.count - i, checking->winners.count);
            return EXIT_FAILED;
        }
        if (status != VKERN_OK)
            command_say(command, "%s: %s", text.text, vkern_last_error());
        printf(COLUMNS, width, text.text, time_or_dash(stored->seconds).text,
               time_or_dash(found.seconds).text, time_or_dash(found.fallback_seconds).text,
               standing_names[stored->standing],
               status != VKERN_OK      ? "not checked"
               : found.is_right        ? "right"
               : found.is_known_faulty ? "faulty here, so never used"
               : is_valid              ? "REJECTED"
                                       : "not valid here, so never used");
        fflush(stdout);
        last_renewed = found.is_right ? text : last_renewed;
        if (status != VKERN_OK || (is_valid && !found.is_right && !found.is_known_faulty) ||
            stored->standing == STANDING_INVALID)
            exit_status = EXIT_FAILED;
    }
    return exit_status;
}

static int check_device(const request *request, const gpu_info *gpu) {
    const command *command = request->command;
    worker worker;
    worker_init(&worker, gpu->facts.index, command->templates);
    progress progress = {.command = command, .last_shown = os_now()};
    checking checking = {.request = request,
                         .gpu = gpu,
                         .tuning = {.gpu = gpu,
                                    .runner = &worker.link,
                                    .settings = request->settings,
                                    .observer = progress_observer(&progress)}};
    checking.tuning.settings.wraps_up = false;
    const bool stores = !option_of(request, OPTION_DRY_RUN) && !option_of(request, OPTION_SHIPPED);
    vkern_status status = survey_profile(request, NULL, true, collect, &checking);
    if (status == VKERN_OK && checking.winners.count > 0)
        status = tuning_open(&checking.tuning, stores, request->database);
    int exit_status = status == VKERN_OK ? EXIT_DONE : command_fail(command);
    if (status == VKERN_OK && checking.winners.count > 0) {
        qsort(checking.winners.items, checking.winners.count, sizeof(stored_winner),
              in_order_of_service);
        exit_status = check_all(&checking, &progress);
    } else if (status == VKERN_OK) {
        command_say(command, "there is no winner to check for %s", gpu->facts.name);
    }
    if (checking.unknown_count > 0)
        command_say(command,
                    "winners passed over: %zu; they need --template, or have a key or parameter "
                    "that is unknown here",
                    checking.unknown_count);
    worker_stop(&worker);
    tuning_close(&checking.tuning);
    for (size_t i = 0; i < checking.winners.count; i++)
        free(checking.winners.items[i].problem);
    free(checking.winners.items);
    return exit_status;
}

int check_winners(const request *request) {
    chosen_devices chosen = {0};
    /* With --gpu, a survey would leave out the related models. */
    command unfiltered = *request->command;
    unfiltered.gpu = NULL;
    struct request all_models = *request;
    all_models.command = &unfiltered;
    int worst = command_choose_devices(request->command->gpu, &chosen) == VKERN_OK
                    ? EXIT_DONE
                    : command_fail(request->command);
    for (int i = 0; i < chosen.count && !os_interrupted(); i++) {
        const int exit_status = check_device(&all_models, chosen.of[i]);
        worst = MAX(worst, exit_status);
    }
    free(chosen.list);
    return worst;
}
