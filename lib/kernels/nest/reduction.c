#include "kernels/nest/reduction.h"

#include "base/error.h"

const char *const reduction_names[] = {
    [VKERN_SUM] = "sum",       [VKERN_PROD] = "prod",
    [VKERN_MAX] = "max",       [VKERN_MIN] = "min",
    [VKERN_MEAN] = "mean",     [VKERN_ARGMAX] = "argmax",
    [VKERN_ARGMIN] = "argmin", [VKERN_VAR] = "var",
    [VKERN_STD] = "std",       [VKERN_ANY] = "any",
    [VKERN_ALL] = "all",       [REDUCE_MEAN_SQUARE] = "mean_square",
    [REDUCE_RMS] = "rms",      NULL,
};

vkern_status reduction_check_dtype(int64_t op, vkern_dtype elements) {
    if (reduction_seeks_extreme(op) && dtype_is_complex(elements))
        return FAIL(VKERN_ERROR_DTYPE, "%s does not take type %s", reduction_names[op],
                    vkern_dtype_name(elements));
    return VKERN_OK;
}

vkern_dtype reduction_result_dtype(int64_t op, vkern_dtype elements) {
    if (reduction_seeks_extreme(op))
        return reduction_gives_indices(op) ? VKERN_I64 : elements;
    if (op == VKERN_ANY || op == VKERN_ALL)
        return VKERN_BOOL;
    if (op == VKERN_SUM || op == VKERN_PROD)
        return dtype_sum(elements);
    return dtype_is_whole(elements) ? VKERN_F64
           : op == VKERN_MEAN       ? elements
                                    : dtype_real(elements);
}

vkern_dtype reduction_accumulator(int64_t op, vkern_dtype elements) {
    if (reduction_gives_indices(op))
        return dtype_computed(elements);
    return dtype_computed(
        reduction_result_dtype(reduction_squares(op) ? VKERN_MEAN : op, elements));
}

int32_t reduction_first_words(int64_t op, vkern_dtype elements) {
    const vkern_dtype total = reduction_accumulator(op, elements);
    return (int32_t)dtype_cells(reduction_squares(op) ? dtype_complex(dtype_real(total)) : total) +
           reduction_gives_indices(op);
}

int32_t reduction_second_words(int64_t op, vkern_dtype elements) {
    const vkern_dtype total = reduction_accumulator(op, elements);
    if (dtype_kind_of(total) < KIND_REAL || reduction_seeks_extreme(op))
        return 0;
    return (int32_t)dtype_cells(op == VKERN_PROD        ? VKERN_I64
                                : reduction_squares(op) ? dtype_real(total)
                                                        : total);
}
