/* Choosing a configuration for each of a program's calls. Safe from several threads. */
#ifndef SELECT_SELECTOR_H
#define SELECT_SELECTOR_H

#include "select/defaults.h"
#include "select/profile.h"

typedef struct selector selector;

/* It starts with no winners. A reproducible one never gets any. */
vkern_status selector_create(const gpu_info *gpu, bool is_reproducible, selector **created);
void selector_destroy(selector *selector);

/* For a family that is about to be freed, since another may get its address. */
void selector_forget(selector *selector, const family *family);

/* Reads the winners, and forgets earlier choices. On failure the old winners stay. Either way
 * selector_get_profile tells how it went. */
vkern_status selector_load(selector *selector, const char *database);
vkern_profile_info selector_get_profile(selector *selector);

/* It changes whenever a problem may get another choice than it last got. */
uint64_t selector_generation(const selector *selector);

/* Finds them out now, unless they are known. Choosing does so when it needs them. */
void selector_learn_accelerators(selector *selector, const family *family, gpu *gpu);

/* As profile_select, but remembered, logged and recorded. A winner is compiled when it is first
 * chosen, and if that fails for any cause but memory, the default takes its place. So it does if
 * the winner is another model's, and spills. */
selection selector_choose(selector *selector, const problem *wanted, const compiler *compiler);

/* What it would choose if there were no winners. */
selection selector_default(selector *selector, const problem *wanted, const compiler *compiler);

/* For a problem that is never tuned nor remembered: replaces its fallback if that spills. */
vkern_status selector_fit_default(selector *selector, const problem *wanted,
                                  const compiler *compiler, config *fallback);

/* Refuses a choice that a tuner has found wrong on this very problem, as the fallback may be. */
vkern_status selection_check(const problem *wanted, const selection *chosen);

#endif
