/* The scan family: running sums and products. Its operands are a row-major input and a row-major
 * output, which may be the same memory if their types are the same. */
#ifndef KERNELS_SCAN_SCAN_H
#define KERNELS_SCAN_SCAN_H

#include "kernels/line_shape.h"
#include "select/encoder.h"

/* As in shaders/scan/scan.comp. */
typedef enum scan_op { SCAN_SUM, SCAN_PROD } scan_op;

/* Each element of the result includes its own input. The views have one shape and any strides, and
 * may be empty or overlap. The result's type is dtype_sum's, or u32, which wraps, for an
 * input of u32 or bool. Later steps of the call may read the result. `axis` counts from 0. */
vkern_status scan_along(encoder *encoder, scan_op op, const view *input, int axis,
                        const view *result);

typedef struct scan_problem {
    problem base;
    int64_t op;    /* a scan_op */
    int64_t axes;  /* the bit of the one axis; 0 if there is no other */
    int64_t out;   /* the result's type; 0 for dtype_sum's */
    int64_t align; /* of both operands */
} scan_problem;

extern const family scan_family;
extern const char *const scan_op_names[];

line_shape scan_shape_of(const scan_problem *scan);
scan_problem scan_problem_of(scan_op op, vkern_dtype input, vkern_dtype result, line_shape shape);

/* For a small scan inside another kernel's job. That cannot give way if it spills, so it holds
 * little. */
config scan_inner_config(const gpu_info *gpu, const scan_problem *scan);

static inline vkern_dtype scan_out_dtype(const scan_problem *scan) {
    return scan->out ? (vkern_dtype)scan->out : dtype_sum(scan->base.dtype);
}

/* trials.c */
void scan_spread(const gpu_info *gpu, problem_list *list);
void scan_ragged(const problem *problem, problem_list *list);
problem_cost scan_cost(const problem *problem);
void scan_describe(const problem *problem, example *example);
double scan_reference(const problem *problem, const example *example, int64_t index);

#endif
