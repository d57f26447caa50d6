#ifndef OPS_REGISTRY_H
#define OPS_REGISTRY_H

#include "kernel/family.h"

/* Every family, and then NULL. */
extern const family *const all_families[];

#endif
