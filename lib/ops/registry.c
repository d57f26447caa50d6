#include "ops/registry.h"

#include "ops/map/map.h"
#include "ops/matmul/matmul.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"

const family *const all_families[] = {
    &matmul_family, &reduce_family, &random_family, &map_family, NULL,
};
