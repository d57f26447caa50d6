#ifndef KERNELS_REGISTRY_H
#define KERNELS_REGISTRY_H

#include "select/family.h"

/* Every family, and then NULL. */
extern const family *const all_families[];

enum { FAMILY_SET_MAX = 64 };

/* The built-in families and some of the user's: `of` ends with NULL. */
typedef struct family_set {
    int count;
    const family *of[FAMILY_SET_MAX + 1];
} family_set;

family_set family_set_built_in(void);

/* Refuses a second family of the same name. */
vkern_status family_set_add(family_set *set, const family *added);

#endif
