#include "kernels/registry.h"

#include "base/error.h"
#include "kernels/attention/attention.h"
#include "kernels/conv/conv.h"
#include "kernels/fft/fft.h"
#include "kernels/index/index.h"
#include "kernels/map/map.h"
#include "kernels/matmul/matmul.h"
#include "kernels/norm/norm.h"
#include "kernels/pool/pool.h"
#include "kernels/random/random.h"
#include "kernels/reduce/reduce.h"
#include "kernels/scan/scan.h"
#include "kernels/sort/sort.h"

const family *const all_families[] = {
    &matmul_family, &reduce_family,    &random_family, &map_family,  &scan_family,
    &sort_family,   &index_family,     &fft_family,    &conv_family, &norm_family,
    &pool_family,   &attention_family, NULL,
};

family_set family_set_built_in(void) {
    family_set set = {0};
    for (; all_families[set.count]; set.count++)
        set.of[set.count] = all_families[set.count];
    return set;
}

vkern_status family_set_add(family_set *set, const family *added) {
    for (int i = 0; i < set->count; i++)
        if (strcmp(set->of[i]->name, added->name) == 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "two kernels are named %s", added->name);
    if (set->count == FAMILY_SET_MAX)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d kernels, the built-in ones included",
                    FAMILY_SET_MAX);
    set->of[set->count++] = added;
    return VKERN_OK;
}
