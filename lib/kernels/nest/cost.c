/* What a nest costs, by which the graph decides what to fuse, to recompute and to store. */
#include "kernels/nest/variant.h"

#include "kernels/expression/ops.h"
#include <inttypes.h>
#include <math.h>

/* Memory moves this much for a single element. */
enum { SECTOR_BYTES = 32 };

/* For each processor, what memory could move in the time that a dispatch adds. */
#define DISPATCH_BYTES (64.0 * KIB)

/* A further view of an array mostly finds its elements in the cache. */
#define SHARE_OF_CACHED 0.15

static int weight_of_operation(int op, vkern_dtype takes) {
    const bool is_complex = dtype_is_complex(takes);
    switch (op) {
    case VKERN_OP_MUL:
    case VKERN_OP_SQUARE:
    case VKERN_OP_ABS:
        return is_complex ? 10 : 2;
    case VKERN_OP_DIV:
    case VKERN_OP_RECIPROCAL:
    case VKERN_OP_SQRT:
    case VKERN_OP_EXP:
    case OP_MEAN_OF_FEW:
        return 14;
    case VKERN_OP_POW: /* It is mostly a square or a cube. */
    case VKERN_OP_RSQRT:
    case OP_ROUGH_EXP:
    case OP_SUM_OF_FEW:
    case OP_QUOTIENT:
    case OP_RESOLVE:
        return 6;
    case VKERN_OP_MOD:
        return 40;
    case OP_CAST:
    case OP_CUBE:
        return 2;
    default:
        return op_is_inexact(op, takes) ? 32 : 2;
    }
}

static bool lies_in_runs(const nest *of, const nest_step *step) {
    bool found = step->kind == STEP_INDEX;
    for (int axis = 0; !found && axis < of->base.ndim; axis++)
        found = nest_is_shifted_run(of, step, axis, 2);
    return found || !step_is_in_loop(of, step);
}

int step_weight(const nest *of, const nest_step *step) {
    const vkern_dtype takes = nest_dtype(of, step->operands[0]);
    const int factor = (dtype_is_double(takes) ? 3 : 1) * (int)dtype_parts(takes);
    if (step->kind == STEP_APPLY)
        return factor * weight_of_operation(step->op, takes) + (dtype_bytes(takes) == 2 ? 2 : 0);
    return step->kind == STEP_REDUCE                                      ? 5 * factor
           : step->kind == STEP_SCALAR || step->kind == STEP_FAULT_RECORD ? 0
           : lies_in_runs(of, step)                                       ? 3
                                                                          : 8;
}

/* Long divisions and whole powers go bit by bit. */
int step_turns(const nest_step *step) {
    const bool loops =
        step->op == VKERN_OP_FLOORDIV || step->op == VKERN_OP_MOD || step->op == VKERN_OP_POW;
    return step->kind == STEP_APPLY && loops ? 66 : 0;
}

static bool moves_elements(const nest_step *step) {
    return step->kind == STEP_LOAD || step->kind == STEP_STORE;
}

/* Along a computed axis that is not scattered, neighbours mostly stay neighbours. */
static int64_t stride_along(const nest *of, const affine *place, int axis) {
    int64_t stride = imaxabs(place->strides[axis]);
    for (int i = 0; i < of->computed_count; i++)
        if (of->steps[of->computed[i].index].axes >> axis & 1)
            stride += imaxabs(place->strides[VKERN_MAX_DIMS + i]) *
                      (of->computed[i].is_scattered ? SECTOR_BYTES : 1);
    return stride;
}

static double bytes_at_stride(const nest_step *step, int64_t stride) {
    const int64_t bytes = dtype_bytes(step->dtype);
    return stride ? (double)MIN(stride * bytes, SECTOR_BYTES) : 0.1 * (double)bytes;
}

double nest_bytes_along(const nest *of, int axis) {
    double bytes = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (moves_elements(step) && step_is_in_loop(of, step))
            bytes += bytes_at_stride(step, stride_along(of, &of->places[step->place], axis));
    return bytes;
}

/* `axis` is that along which neighbouring invocations go, or -1 if the best one counts. */
static double bytes_of(const nest *of, const nest_step *step, int axis) {
    const affine *place = &of->places[step->place];
    int64_t least = 0, most = 0, nearest = INT64_MAX;
    affine_range(of, place, &least, &most);
    for (int each = 0; each < of->base.ndim; each++)
        if (stride_along(of, place, each))
            nearest = MIN(nearest, stride_along(of, place, each));
    const double count = (double)nest_count(of, step->axes);
    const double needed = fmin(count * bytes_at_stride(step, nearest == INT64_MAX ? 1 : nearest),
                               (double)((most - least + 1) * dtype_bytes(step->dtype)));
    /* The cache makes up for lines that are short, and for half of the rest. */
    if (axis < 0 || !step_is_in_loop(of, step) || of->base.shape[axis] < 16)
        return needed;
    return fmax(needed, count * bytes_at_stride(step, stride_along(of, place, axis)) / 2);
}

static double traffic_of(const nest *of, int axis, double load_factor) {
    double largest[NEST_MAX_OPERANDS] = {0}, bytes = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++) {
        if (!moves_elements(step) || of->operands[step->at].is_port)
            continue;
        const double own = bytes_of(of, step, axis) * (step->kind == STEP_LOAD ? load_factor : 1);
        double *of_source = &largest[of->operands[step->at].source];
        bytes += fmax(own - *of_source, 0) + SHARE_OF_CACHED * fmin(own, *of_source);
        *of_source = fmax(own, *of_source);
    }
    return bytes;
}

static double instructions_of(const nest *of, const nest_pass *pass, double loop_factor) {
    const double rows = (double)nest_count(of, ~nest_position_axes(of));
    const double in_loops = loop_factor * (double)nest_count(of, ~0U);
    const double between = rows * pass->config.of[NEST_LANES] * (double)pass->splits;
    double count = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        count += step_weight(of, step) *
                 (step_is_in_loop(of, step) || step->kind == STEP_REDUCE ? in_loops : between);
    return count;
}

double nest_dispatch_cost(const gpu_info *gpu) {
    return DISPATCH_BYTES * gpu->processors;
}

/* A kernel with few registers to spare hides less of the loads' time, and none of the steps'. */
#define SLOWNESS_OF_A_HOOK 1.25

enum { BUSY_LANES = 128 }; /* of a processor */

double nest_cost_as_hook(const gpu_info *gpu, const nest *of, int64_t vector, int64_t held) {
    const config apart = nest_fallback(gpu, &of->base);
    bool can_run = nest_is_valid(gpu, &of->base, &apart);
    const double points = (double)nest_count(of, ~0U);
    /* A few invocations take as long as would enough to fill the device. */
    const double turns = fmax(points, (double)(held * BUSY_LANES * gpu->processors));
    double instructions = 0, atomics = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++) {
        const bool is_in_loop = step_is_in_loop(of, step);
        instructions +=
            step_weight(of, step) * (is_in_loop || step->kind == STEP_REDUCE ? turns : 0);
        if (step->kind == STEP_STORE && is_in_loop && !of->operands[step->at].is_port &&
            vector * dtype_bytes(step->dtype) < 4)
            atomics += SECTOR_BYTES * points;
        can_run &= !(gpu->loop_limit && step_turns(step));
    }
    const double time = traffic_of(of, of->base.ndim - 1, 1) + atomics +
                        instructions / MAX(gpu->multiplications_per_byte, 1);
    return can_run ? SLOWNESS_OF_A_HOOK * time + (of->reduction_count ? nest_dispatch_cost(gpu) : 0)
                   : INFINITY;
}

double nest_cost(const gpu_info *gpu, const nest *of) {
    const config chosen = nest_fallback(gpu, &of->base);
    if (!nest_is_valid(gpu, &of->base, &chosen))
        return INFINITY;
    const nest_pass pass = nest_pass_of(of, &chosen);
    /* Later loops load and compute again what registers cannot hold. */
    const double repeats = chosen.of[NEST_ROUNDS] > 1 ? 0.4 + 0.6 * of->loop_count : 1;
    const int axis = (chosen.of[NEST_ACROSS] ? of->row_axes : of->base.ndim) - 1;
    const double memory = traffic_of(of, chosen.of[NEST_TILE] ? -1 : axis, repeats);
    const double arithmetic =
        instructions_of(of, &pass, repeats) / MAX(gpu->multiplications_per_byte, 1);
    const double time = fmax(memory, arithmetic) + fmin(memory, arithmetic) / 4;
    /* One workgroup alone gets about twice its share of the memory's speed, or less if it goes
     * through a long row several times. */
    const double share = of->loop_count > 1 && chosen.of[NEST_ROUNDS] > 1 ? 1.3 : 2;
    const double idleness = gpu->processors / (share * (double)(pass.row_groups * pass.splits));
    /* Arguments that cannot be pushed take a transfer. */
    const bool has_table = 2 * of->operand_count + of->scalar_count + 4 > gpu_push_words(gpu);
    const int dispatches = 1 + (of->reduction_count && pass.splits > 1) + 2 * has_table;
    return time * fmax(idleness, 1) + dispatches * nest_dispatch_cost(gpu);
}
