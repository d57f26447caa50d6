/* What tuning and benchmarks need of the pool family. */
#include "kernels/pool/pool.h"

#include "select/example.h"
#include <inttypes.h>
#include <math.h>

/* The two poolings of a ResNet, and their gradients. */
void pool_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t images = CLAMP(large_array_elements(gpu) / (4 * MIB), 1, 32);
    for (int i = 0; i < 2; i++) {
        const char *gradient = i ? "yes" : "no";
        problem_list_add(
            list, "pool f32 %" PRId64 "x64x112x112 op=max window=3 stride=2 pad=1 gradient=%s",
            images, gradient);
        problem_list_add(list, "pool f32 %" PRId64 "x512x7x7 op=average window=7 gradient=%s",
                         images, gradient);
    }
}

void pool_ragged(const problem *problem, problem_list *list) {
    const pool_problem *pool = (const pool_problem *)problem;
    const char *dtype = vkern_dtype_name(problem->dtype), *op = pool_op_names[pool->op];
    const char *gradient = pool->gradient ? "yes" : "no";
    /* Each is more than the largest workgroup's share. The planes are small, so that a trial's
     * random positions often lie in their windows. */
    problem_list_add(list,
                     "pool %s 7x31x3x4x5 op=%s window=2,3,2 stride=1,2,2 pad=1,0,1,0,2,0 "
                     "dilation=2,1,1 ceil_mode=yes gradient=%s%s",
                     dtype, op, gradient,
                     pool->op == VKERN_POOL_AVERAGE ? " count_padding=yes" : "");
    problem_list_add(list, "pool %s 3x331x11 op=%s window=3 stride=2 pad=1,2 gradient=%s", dtype,
                     op, gradient);
}

problem_cost pool_cost(const problem *problem) {
    const pool_problem *pool = (const pool_problem *)problem;
    const layout pooled = pool_shape(pool, pool->gradient ? POOL_X : POOL_Y);
    problem_cost cost = {.flops = (double)layout_count(&pooled) * (double)pool_taps(pool)};
    for (int i = 0; i < POOL_OPERANDS; i++) {
        const layout shape = pool_shape(pool, i);
        if (pool_dtype(pool, i))
            cost.bytes += (double)(layout_count(&shape) * dtype_bytes(pool_dtype(pool, i)));
    }
    return cost;
}

static int64_t plane_of(const pool_problem *pool) {
    const int64_t *shape = pool->base.shape;
    const layout plane = layout_dense(pool->base.ndim - 2, shape + 2);
    return layout_count(&plane);
}

void pool_describe(const problem *problem, example *example) {
    const pool_problem *pool = (const pool_problem *)problem;
    example->operand_count = POOL_OPERANDS;
    for (int i = 0; i < POOL_OPERANDS; i++) {
        const layout shape = pool_shape(pool, i);
        if (pool_dtype(pool, i))
            example->operands[i] = (i == POOL_Y ? example_output : example_input)(
                pool_dtype(pool, i), layout_dense(shape.ndim, shape.shape), 16);
    }
    example->operands[POOL_POSITIONS].content = EXAMPLE_SMALL_INTEGERS;
    example->operands[POOL_POSITIONS].bound = (uint32_t)plane_of(pool);
    const double taps = (double)pool_taps(pool);
    const bool sums = pool->gradient || pool->op == VKERN_POOL_AVERAGE;
    example->scale = 1;
    example->tolerance =
        sums ? (8 + 4 * sqrt(taps)) * dtype_epsilon(dtype_widened(problem->dtype)) : 0;
    example->rounding =
        sums && dtype_bytes(problem->dtype) == 2 ? dtype_epsilon(problem->dtype) : 0;
    example->reference_cost = 8 * taps;
    example->may_abstain = true; /* for a window that holds only padding */
}

typedef struct geometry {
    pool_axis of[POOL_AXES];
    int64_t taps;
    bool counts_padding;
} geometry;

/* Where in its plane a tap of a window lies, or -1 if that is outside. */
static int64_t find_tap(const geometry *g, int64_t window, int64_t tap) {
    int64_t position = 0, step = 1;
    for (int i = POOL_AXES - 1; i >= 0; i--) {
        const pool_axis *axis = &g->of[i];
        const int64_t at = window % axis->pooled * axis->stride - axis->before +
                           tap % axis->window * axis->dilation;
        if (at < 0 || at >= axis->length)
            return -1;
        position += at * step;
        step *= axis->length;
        window /= axis->pooled;
        tap /= axis->window;
    }
    return position;
}

/* The window whose tap lies at a position, or -1 if there is none. */
static int64_t find_window(const geometry *g, int64_t position, int64_t tap) {
    int64_t window = 0, step = 1;
    for (int i = POOL_AXES - 1; i >= 0; i--) {
        const pool_axis *axis = &g->of[i];
        const int64_t moved =
            position % axis->length + axis->before - tap % axis->window * axis->dilation;
        if (moved < 0 || moved % axis->stride != 0 || moved / axis->stride >= axis->pooled)
            return -1;
        window += moved / axis->stride * step;
        step *= axis->pooled;
        position /= axis->length;
        tap /= axis->window;
    }
    return window;
}

/* What the average of a window divides by. */
static int64_t count_taps(const geometry *g, int64_t window) {
    int64_t count = 1;
    for (int i = POOL_AXES - 1; i >= 0; i--) {
        const pool_axis *axis = &g->of[i];
        const int64_t corner = window % axis->pooled * axis->stride - axis->before;
        int64_t along = 0;
        for (int64_t tap = 0; tap < axis->window; tap++) {
            const int64_t at = corner + tap * axis->dilation;
            along +=
                g->counts_padding ? at < axis->length + axis->after : at >= 0 && at < axis->length;
        }
        count *= along;
        window /= axis->pooled;
    }
    return count;
}

static double pooled_at(const pool_problem *pool, const geometry *g, const example *example,
                        int64_t first, int64_t window) {
    long double sum = 0;
    double largest = -INFINITY, where = -1;
    for (int64_t tap = 0; tap < g->taps; tap++) {
        const int64_t position = find_tap(g, window, tap);
        if (position < 0)
            continue;
        const double value = example_value(example, POOL_X, first + position);
        sum += value;
        where = value > largest ? (double)position : where;
        largest = MAX(largest, value);
    }
    if (pool->op == VKERN_POOL_AVERAGE)
        return (double)(sum / count_taps(g, window));
    return pool->op == VKERN_POOL_MAX ? largest : where;
}

static double gradient_at(const pool_problem *pool, const geometry *g, const example *example,
                          int64_t first, int64_t position) {
    long double sum = 0;
    for (int64_t tap = 0; tap < g->taps; tap++) {
        const int64_t window = find_window(g, position, tap);
        if (window < 0)
            continue;
        const long double part = example_value(example, POOL_X, first + window);
        if (pool->op == VKERN_POOL_AVERAGE)
            sum += part / count_taps(g, window);
        else if (example_value(example, POOL_POSITIONS, first + window) == (double)position)
            sum += part;
    }
    return (double)sum;
}

double pool_reference(const problem *problem, const example *example, int64_t index) {
    const pool_problem *pool = (const pool_problem *)problem;
    geometry g = {.taps = pool_taps(pool), .counts_padding = pool->count_padding};
    int64_t windows = 1;
    for (int i = 0; i < POOL_AXES; i++) {
        g.of[i] = pool_axis_of(pool, i);
        windows *= g.of[i].pooled;
    }
    const int64_t plane = plane_of(pool);
    return pool->gradient ? gradient_at(pool, &g, example, index / plane * windows, index % plane)
                          : pooled_at(pool, &g, example, index / windows * plane, index % windows);
}
