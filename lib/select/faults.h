/* The variants that a tuner found wrong on this GPU, or that took its worker down. Whoever's winner
 * they are, they should not run. A fault counts only under the shaders that showed it. */
#ifndef SELECT_FAULTS_H
#define SELECT_FAULTS_H

#include "base/table.h"
#include "db/rows.h"
#include "select/family.h"

/* All zeros is none. */
typedef struct faults {
    table by_variant;
    table wrong_trials; /* by variant and problem */
} faults;

/* Passes over a measurement that shows no such fault. */
vkern_status faults_add(faults *faults, const db_row *measurement);
void faults_release(faults *faults);

typedef struct fault {
    bool bars;         /* or else it is only a suspect */
    bool ends_process; /* it crashed or hung, or may have */
    bool is_wrong;
    bool is_wrong_on_several;
    short_text wrong_on; /* a problem, cut to fit */
} fault;

/* NULL if there is none. */
const fault *faults_find(const faults *faults, const family *family, const config *config);

/* Whether it was wrong on this very problem. */
bool faults_show_wrong(const faults *faults, const problem *problem, const config *config);

/* Whether it was wrong on a problem other than this one. */
bool fault_is_wrong_elsewhere(const fault *fault, const char *problem);

#endif
