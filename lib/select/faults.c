#include "select/faults.h"

#include "base/error.h"
#include <stdio.h>

/* The shaders' hash stands for the family. */
static uint64_t key_of(const char *shader_hash, const char *config) {
    return hash_text(hash_text(0, shader_hash), config);
}

vkern_status faults_add(faults *faults, const db_row *measurement) {
    const db_verdict verdict = db_verdict_named(measurement->verdict);
    if (!db_verdict_bars(verdict) && verdict != VERDICT_SUSPECT)
        return VKERN_OK;
    const uint64_t key = key_of(measurement->shader_hash, measurement->config);
    fault *known =
        table_find_or_insert(&faults->by_variant, &key, sizeof key, &(fault){0}, sizeof(fault));
    if (!known)
        return FAIL_HOST_MEMORY();
    known->bars |= db_verdict_bars(verdict);
    known->ends_process |= verdict != VERDICT_WRONG && verdict != VERDICT_LOST;
    if (verdict != VERDICT_WRONG)
        return VKERN_OK;
    known->is_wrong_on_several |= fault_is_wrong_elsewhere(known, measurement->problem);
    known->is_wrong = true;
    const uint64_t with_problem = hash_text(key, measurement->problem);
    if (!table_find_or_insert(&faults->wrong_trials, &with_problem, sizeof with_problem, "", 1))
        return FAIL_HOST_MEMORY();
    snprintf(known->wrong_on.text, sizeof known->wrong_on.text, "%s", measurement->problem);
    return VKERN_OK;
}

void faults_release(faults *faults) {
    table_clear(&faults->by_variant, NULL, NULL);
    table_clear(&faults->wrong_trials, NULL, NULL);
}

static uint64_t key_of_variant(const family *family, const config *config) {
    return key_of(db_hash_text(family_shader_hash(family)).text,
                  config_print_json(family, config).text);
}

const fault *faults_find(const faults *faults, const family *family, const config *config) {
    if (faults->by_variant.count == 0)
        return NULL;
    const uint64_t key = key_of_variant(family, config);
    return table_find(&faults->by_variant, &key, sizeof key);
}

bool faults_show_wrong(const faults *faults, const problem *problem, const config *config) {
    if (faults->wrong_trials.count == 0)
        return false;
    const uint64_t key =
        hash_text(key_of_variant(problem->family, config), problem_print(problem).text);
    return table_find(&faults->wrong_trials, &key, sizeof key) != NULL;
}

bool fault_is_wrong_elsewhere(const fault *fault, const char *problem) {
    return fault && fault->is_wrong &&
           (fault->is_wrong_on_several ||
            strncmp(fault->wrong_on.text, problem, sizeof fault->wrong_on.text - 1) != 0);
}
