/* Choosing a configuration for each problem from what was tuned. Safe from several threads. */
#ifndef KERNEL_SELECTOR_H
#define KERNEL_SELECTOR_H

#include "db/winners.h"
#include "kernel/family.h"

typedef enum selection_source { SOURCE_FALLBACK, SOURCE_USER } selection_source;

typedef struct selection {
    config config;
    selection_source source;
} selection;

const char *selection_source_name(selection_source source);

typedef struct selector selector;

/* `gpu` must outlive the selector, which starts with no winners. */
vkern_status selector_create(const gpu_info *gpu, selector **created);
void selector_destroy(selector *selector);

/* Reads the winners, and forgets earlier choices. On failure the old winners stay. Either way
 * selector_get_profile tells how it went. */
vkern_status selector_load(selector *selector, const char *database);
vkern_profile_info selector_get_profile(selector *selector);

/* The winner of the nearest tuned problem that is valid for this one, or else the fallback. */
selection selector_choose(selector *selector, const problem *wanted);

#endif
