/* Choosing a configuration for each of a program's calls. Safe from several threads. */
#ifndef KERNEL_SELECTOR_H
#define KERNEL_SELECTOR_H

#include "kernel/profile.h"

typedef struct selector selector;

/* `gpu` must outlive the selector, which starts with no winners. A reproducible one never gets
 * any. */
vkern_status selector_create(const gpu_info *gpu, bool is_reproducible, selector **created);
void selector_destroy(selector *selector);

/* For a family that is about to be freed, since another may get its address. */
void selector_forget(selector *selector, const family *family);

/* Reads the winners, and forgets earlier choices. On failure the old winners stay. Either way
 * selector_get_profile tells how it went. */
vkern_status selector_load(selector *selector, const char *database);
vkern_profile_info selector_get_profile(selector *selector);

/* Makes the pipelines that the caller would run in a configuration. */
typedef struct compiler {
    vkern_status (*compile)(const void *context, const config *config);
    const void *context;
    unsigned way; /* from 0 to 31, where one problem has different pipelines in different calls */
} compiler;

/* As profile_select, but remembered, logged and recorded. A winner is compiled when it is first
 * chosen, and if that fails for any cause but memory, the fallback takes its place. */
selection selector_choose(selector *selector, const problem *wanted, const compiler *compiler);

/* Refuses a choice that a tuner has found wrong on this very problem, as the fallback may be. */
vkern_status selection_check(const problem *wanted, const selection *chosen);

#endif
