/* The defaults of a problem: the family's fallback, and then its fallbacks for a device with ever
 * fewer registers. The model only guesses what a compiler needs, so the driver has the last word.
 */
#ifndef SELECT_DEFAULTS_H
#define SELECT_DEFAULTS_H

#include "select/family.h"

/* A family numbers its own ways from 0. */
enum { WAY_WITH_HOOKS = 3, COMPILER_WAYS };

/* What is needed to make the pipelines that a caller would run in a configuration. */
typedef struct compiler {
    gpu *gpu;
    void (*record)(const void *context, const config *config, gpu_job *job);
    const void *context;
    unsigned way;      /* where one problem has different pipelines in different calls */
    bool only_guesses; /* Nothing is compiled, and the first choice stands for now. */
} compiler;

/* As gpu_count_spills. */
vkern_status compiler_run(const compiler *compiler, const config *config, int32_t *spills);

/* Lowers the model's registers until the fallback is another than *current, and sets that. False if
 * there is none. */
bool default_after(gpu_info *model, const problem *problem, config *current);

/* Replaces the fallback by the first default that compiles and does not spill, or else by one that
 * spills much less. It fails if none compiles, or memory is lacking. */
vkern_status default_that_fits(const gpu_info *model, const problem *problem,
                               const compiler *compiler, config *fallback);

#endif
