#include "select/profile.h"

#include "base/instant.h"
#include "base/numbers.h"
#include "db/json.h"
#include "os/process.h"
#include <math.h>
#include <stdio.h>

/* Long enough for a tuner's commit, and short enough that a stuck lock stalls no program. */
#define PATIENCE_SECONDS 0.25

/* What another model of GPU adds to the distance between problems. */
#define DISTANCE_OF_ANOTHER_MODEL 0.5

/* Of equally near winners, the earlier kind serves. */
typedef enum origin { FROM_USER, FROM_SHIPPED, FROM_RELATED, SUGGESTED } origin;

/* A row is parsed when its family is first used, so opening a device stays quick. */
struct profile_winner {
    origin origin;
    db_kinship kinship;
    int32_t processors;       /* of the GPU on which it won */
    bool has_another_balance; /* That GPU multiplies more, or less, for each byte that it moves. */
    char *problem_text, *config_text;
    char shader_hash[20];
    int64_t time;
    bool is_set_aside;
    const family *parsed_for;
    bool is_of_this_build;
    problem *problem; /* NULL if the row cannot be used */
    config config;
};

const char *selection_source_name(selection_source source) {
    static const char *const names[] = {
        [SOURCE_FALLBACK] = "fallback", [SOURCE_USER] = "user", [SOURCE_SHIPPED] = "shipped"};
    return names[source];
}

static void drop_from(profile *profile, size_t first) {
    while (profile->winners.count > first) {
        profile_winner *last = &profile->winners.items[--profile->winners.count];
        free(last->problem_text);
        free(last->config_text);
        free(last->problem);
    }
}

void profile_release(profile *profile) {
    drop_from(profile, 0);
    free(profile->winners.items);
    faults_release(&profile->faults);
    *profile = (struct profile){.gpu = profile->gpu};
}

static vkern_status add_row(profile *profile, const db_row *row, profile_winner winner) {
    if (strlen(row->problem) >= sizeof(problem_text) || strlen(row->config) >= sizeof(config_json))
        return VKERN_OK;
    TRY(LIST_RESERVE(&profile->winners, profile->winners.count + 1));
    winner.problem_text = strdup(row->problem);
    winner.config_text = strdup(row->config);
    snprintf(winner.shader_hash, sizeof winner.shader_hash, "%s", row->shader_hash);
    winner.time = instant_of(row->time);
    winner.is_set_aside = row->is_set_aside;
    profile->winners.items[profile->winners.count++] = winner;
    return winner.problem_text && winner.config_text ? VKERN_OK : FAIL_HOST_MEMORY();
}

static int in_order_of_service(const void *first, const void *second) {
    const profile_winner *a = first, *b = second;
    int order = (int)a->origin - (int)b->origin;
    order = order ? order : strcmp(a->problem_text, b->problem_text);
    order = order ? order : (int)b->kinship - (int)a->kinship;
    order = order ? order : b->is_set_aside - a->is_set_aside; /* If it serves, it is current. */
    return order ? order : (b->time > a->time) - (b->time < a->time);
}

/* Ends the adding of the rows from `first` on. */
static vkern_status settle(profile *profile, size_t first, vkern_status status) {
    if (status != VKERN_OK)
        drop_from(profile, first);
    profile_winner *all = profile->winners.items;
    if (profile->winners.count > 0)
        qsort(all, profile->winners.count, sizeof *all, in_order_of_service);
    profile->user_problems = profile->shipped_problems = 0;
    for (size_t i = 0; i < profile->winners.count && all[i].origin != SUGGESTED; i++)
        if (i == 0 || all[i].origin != all[i - 1].origin ||
            strcmp(all[i].problem_text, all[i - 1].problem_text) != 0)
            ++*(all[i].origin == FROM_USER ? &profile->user_problems : &profile->shipped_problems);
    return status;
}

static vkern_status add_users_row(void *context, const db_row *row) {
    profile *profile = context;
    const db_kinship kinship = db_kinship_of(&row->device, profile->gpu);
    if (!row->is_winner)
        return kinship == KIN_SAME_DRIVER ? faults_add(&profile->faults, row) : VKERN_OK;
    return add_row(profile, row,
                   (profile_winner){.origin = kinship == KIN_STRANGER ? SUGGESTED : FROM_USER,
                                    .kinship = kinship,
                                    .processors = profile->gpu->processors});
}

vkern_status profile_add_database(profile *profile, const char *path) {
    const size_t first = profile->winners.count;
    const db_scope scope = {.measurements = DB_FAULTS, .model = profile->gpu};
    return settle(profile, first,
                  db_scan_file(path, PATIENCE_SECONDS, scope, add_users_row, profile));
}

vkern_status profile_add_all_models(profile *profile, db_writer *database) {
    const size_t first = profile->winners.count;
    const db_scope scope = {.measurements = DB_FAULTS};
    return settle(profile, first, db_writer_scan(database, scope, add_users_row, profile));
}

/* Related GPUs are those of one vendor and one kind. The winners of one with other registers are
 * only suggestions. */
static vkern_status add_shipped_row(void *context, const db_row *row) {
    profile *profile = context;
    if (!row->is_winner || row->device.vendor_id != profile->gpu->facts.vendor_id)
        return VKERN_OK;
    gpu_info tuned_on;
    const vkern_status reading = db_read_limits(&row->device, &tuned_on);
    if (reading != VKERN_OK || tuned_on.facts.kind != profile->gpu->facts.kind)
        return db_forgive(reading);
    const db_kinship kinship = db_kinship_of(&row->device, profile->gpu);
    return add_row(
        profile, row,
        (profile_winner){.origin = kinship != KIN_STRANGER                         ? FROM_SHIPPED
                                   : tuned_on.registers == profile->gpu->registers ? FROM_RELATED
                                                                                   : SUGGESTED,
                         .kinship = kinship,
                         .has_another_balance =
                             kinship == KIN_STRANGER && tuned_on.multiplications_per_byte !=
                                                            profile->gpu->multiplications_per_byte,
                         .processors = tuned_on.processors});
}

vkern_status profile_add_shipped(profile *profile) {
    const size_t first = profile->winners.count;
    if (!os_switch("VKERN_SHIPPED", true))
        return VKERN_OK;
    return settle(profile, first, db_scan_shipped(add_shipped_row, profile));
}

vkern_status profile_add_suggestion(profile *profile, const problem *problem,
                                    const config *config) {
    const problem_text text = problem_print(problem);
    const config_json json = config_print_json(problem->family, config);
    return add_row(
        profile,
        &(db_row){.problem = text.text, .config = json.text, .shader_hash = "", .time = ""},
        (profile_winner){.origin = SUGGESTED,
                         .kinship = KIN_SAME_DRIVER,
                         .processors = profile->gpu->processors});
}

/* False if the row is another family's, or cannot be used. */
static bool parse_for(profile *profile, profile_winner *winner, const family *of) {
    if (winner->parsed_for != of) {
        if (!family_owns_text(of, winner->problem_text))
            return false;
        free(winner->problem);
        winner->problem = NULL;
        vkern_status status = config_read_json(of, winner->config_text, &winner->config);
        if (status == VKERN_OK)
            status =
                problem_parse((const family *[]){of, NULL}, winner->problem_text, &winner->problem);
        winner->is_of_this_build =
            strcmp(db_hash_text(family_shader_hash(of)).text, winner->shader_hash) == 0;
        profile->lacked_memory |= status == VKERN_ERROR_OUT_OF_MEMORY;
        winner->parsed_for = status == VKERN_ERROR_OUT_OF_MEMORY ? NULL : of;
    }
    return winner->problem != NULL;
}

void profile_forget(profile *profile, const family *family) {
    for (size_t i = 0; i < profile->winners.count; i++)
        if (profile->winners.items[i].parsed_for == family)
            profile->winners.items[i].parsed_for = NULL;
}

static bool is_same_problem(const problem *a, const problem *b) {
    return memcmp(a, b, a->family->problem_bytes) == 0;
}

static double distance_to(profile *profile, profile_winner *winner, const problem *wanted) {
    if (!parse_for(profile, winner, wanted->family))
        return INFINITY;
    /* Where a family finds two problems alike, the very same one still comes first. */
    const double distance = is_same_problem(wanted, winner->problem)
                                ? -0.01
                                : wanted->family->distance(wanted, winner->problem);
    if (winner->kinship != KIN_STRANGER)
        return distance;
    return distance + DISTANCE_OF_ANOTHER_MODEL +
           fabs(log2((double)winner->processors / profile->gpu->processors)) / 4;
}

/* A crash elsewhere may have had another cause, and counts less than a search of this problem. */
static bool is_barred(const profile *profile, const profile_winner *winner, const problem *wanted,
                      const config *config) {
    const fault *fault = faults_find(&profile->faults, wanted->family, config);
    return fault && fault->bars &&
           (fault->is_wrong || winner->origin != FROM_USER || winner->kinship != KIN_SAME_DRIVER ||
            !winner->is_of_this_build || !is_same_problem(wanted, winner->problem));
}

static bool may_run(const profile *profile, const profile_winner *winner, const problem *wanted) {
    return config_is_valid(profile->gpu, wanted, &winner->config) &&
           !is_barred(profile, winner, wanted, &winner->config);
}

/* vkern's own shaders are right in every valid variant. Of a user's, only the trials say which
 * variants are, and they say nothing of another shader of that name. */
static bool serves_this_build(const profile_winner *winner) {
    return winner->is_of_this_build ||
           !(winner->is_set_aside || family_is_users(winner->problem->family));
}

/* A family that can estimate its times weighs this GPU's arithmetic against its memory, and so
 * knows better than another GPU's winner. */
static bool may_serve(const profile_winner *winner) {
    return serves_this_build(winner) &&
           !(winner->has_another_balance && winner->problem->family->estimate);
}

/* The nearest valid winner that is further than *distance, and no further than `limit`. */
static const profile_winner *next_nearest(profile *profile, const problem *wanted, origin last,
                                          double limit, double *distance) {
    const profile_winner *nearest = NULL;
    for (size_t i = 0; i < profile->winners.count && profile->winners.items[i].origin <= last;
         i++) {
        profile_winner *each = &profile->winners.items[i];
        /* The place in the list breaks ties. */
        const double own = distance_to(profile, each, wanted) + 1e-12 * (double)i;
        if (own > *distance && own < limit && (last == SUGGESTED || may_serve(each)) &&
            may_run(profile, each, wanted)) {
            nearest = each;
            limit = own;
        }
    }
    *distance = limit;
    return nearest;
}

/* The user's winner of this very problem, if it may serve. The list is sorted, so a program with
 * many tuned problems does not go through all of them for each. */
static const profile_winner *own_winner(profile *profile, const problem *wanted) {
    if (profile->user_problems == 0)
        return NULL;
    const problem_text text = problem_print(wanted);
    profile_winner *all = profile->winners.items;
    size_t first = 0;
    for (size_t end = profile->winners.count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (all[middle].origin == FROM_USER && strcmp(all[middle].problem_text, text.text) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (profile_winner *each = all + first; each < all + profile->winners.count; each++) {
        if (each->origin != FROM_USER || !(distance_to(profile, each, wanted) < 0))
            break;
        if (serves_this_build(each) && may_run(profile, each, wanted))
            return each;
    }
    return NULL;
}

static bool fit(const profile *profile, const profile_winner *winner, const problem *wanted,
                config *fitted) {
    *fitted = winner->config;
    gpu_info tuned_on = *profile->gpu;
    tuned_on.processors = winner->processors;
    const lender from = {&tuned_on, winner->problem,
                         winner->origin == FROM_SHIPPED || winner->origin == FROM_RELATED};
    return !wanted->family->borrow ||
           (winner->kinship != KIN_STRANGER && is_same_problem(wanted, winner->problem)) ||
           wanted->family->borrow(profile->gpu, wanted, &from, fitted);
}

static selection_reason reason_for(const profile_winner *nearest, bool serves) {
    selection_reason reason = {{""}, NULL};
    text_append(reason.why.text, sizeof reason.why.text, "%s %s%s",
                serves ? "tuned at" : "it suits better than the winner of",
                problem_print(nearest->problem).text,
                nearest->origin == FROM_RELATED ? ", on a related GPU" : "");
    if (serves && nearest->origin == FROM_USER)
        reason.changed = nearest->kinship != KIN_SAME_DRIVER ? "the driver has"
                         : !nearest->is_of_this_build        ? "the shaders have"
                                                             : NULL;
    return reason;
}

static selection selection_of(const profile_winner *winner) {
    return (selection){.config = winner->config,
                       .source = winner->origin == FROM_USER ? SOURCE_USER : SOURCE_SHIPPED,
                       .is_another_models = winner->origin == FROM_RELATED};
}

selection profile_default(const profile *profile, const problem *wanted, const config *config) {
    return (selection){.config = *config,
                       .source = SOURCE_FALLBACK,
                       .is_wrong = faults_show_wrong(&profile->faults, wanted, config)};
}

/* Any winner that is valid, however far, is better than a fallback that is known to be wrong. */
static selection fall_back(profile *profile, const problem *wanted, selection_reason *reason) {
    const config first = wanted->family->fallback(profile->gpu, wanted);
    const selection fallback = profile_default(profile, wanted, &first);
    const fault *fault = faults_find(&profile->faults, wanted->family, &fallback.config);
    double distance = -INFINITY;
    const profile_winner *stand_in =
        fault && fault->is_wrong ? next_nearest(profile, wanted, FROM_RELATED, INFINITY, &distance)
                                 : NULL;
    if (stand_in && reason)
        *reason = reason_for(stand_in, true);
    return stand_in ? selection_of(stand_in) : fallback;
}

selection profile_select(profile *profile, const problem *wanted, selection_reason *reason) {
    double distance = -INFINITY;
    profile->lacked_memory = false;
    const profile_winner *nearest = own_winner(profile, wanted);
    if (!nearest)
        nearest =
            next_nearest(profile, wanted, FROM_RELATED, wanted->family->max_distance, &distance);
    if (!nearest)
        return fall_back(profile, wanted, reason);
    selection chosen = selection_of(nearest);
    const bool serves = fit(profile, nearest, wanted, &chosen.config) &&
                        !is_barred(profile, nearest, wanted, &chosen.config);
    if (reason)
        *reason = reason_for(nearest, serves);
    return serves ? chosen : fall_back(profile, wanted, reason);
}

int profile_suggest(profile *profile, const problem *wanted, config *suggested, int most) {
    int count = 0;
    double distance = -INFINITY;
    /* Neighbours often share a winner, and each look goes through all rows. */
    for (int looks = 0; count < most && looks < 4 * most; looks++) {
        const profile_winner *nearest =
            next_nearest(profile, wanted, SUGGESTED, INFINITY, &distance);
        if (!nearest)
            break;
        fit(profile, nearest, wanted, &suggested[count]);
        bool is_new = true;
        for (int i = 0; i < count; i++)
            is_new &= config_distance(&suggested[i], &suggested[count]) > 0;
        count += is_new;
    }
    return count;
}
