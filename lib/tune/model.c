/* Two points' speeds correlate by exp(-gap), where the gap adds up over the axes. The mean, the
 * variance and each axis's weight in the gap are learnt from the observations. */
#include "tune/model.h"

#include "base/list.h"
#include "base/numbers.h"
#include <math.h>

/* Each observation that is held takes a float for each point. Past either limit, a third of them
 * are forgotten. */
enum { MAX_HELD = 192, ALWAYS_HELD = 64, MAX_PROJECTIONS = 1 << 24 };

/* Small gaps make the model nearly a sum over the axes, which a few dozen trials can learn. */
#define GAP_ACROSS_AN_AXIS 0.07F
#define GAP_OF_ANY_CHANGE 0.025F

/* The share of the variance that no smooth model explains: spills, bank conflicts, timing. */
#define NOISE 0.02

/* The standard deviation of a weight's logarithm, before anything is seen. */
#define SPREAD_OF_WEIGHTS 0.7

typedef struct observation {
    size_t point;
    double speed;
} observation;

struct model {
    size_t point_count, most_held;
    int axis_count;
    float *places; /* axis by axis: each value's rank, scaled to [0, 1] */
    double weights[MODEL_MAX_AXES];
    LIST_OF(observation) seen;
    size_t next_fit;
    double floor; /* how slow the slowest are, or that they failed, says nothing of the fastest */

    /* With L the Cholesky factor of the held points' correlations: L^-1 times their correlations
     * with each point, times their speeds, and times ones. */
    size_t held;
    LIST_OF(float) projections;
    double of_speeds[MAX_HELD], of_ones[MAX_HELD];
    float *speed_parts, *one_parts, *explained; /* for each point, sums over those held */
};

static void add_axis(model *model, const double *values, size_t stride, double *levels) {
    const size_t count = model->point_count;
    for (size_t i = 0; i < count; i++)
        levels[i] = values[i * stride];
    qsort(levels, count, sizeof *levels, compare_doubles);
    size_t last = 0;
    for (size_t i = 1; i < count; i++)
        if (levels[i] != levels[last])
            levels[++last] = levels[i];
    if (last == 0)
        return;
    float *places = model->places + count * (size_t)model->axis_count;
    for (size_t i = 0; i < count; i++) {
        const double *level =
            bsearch(&values[i * stride], levels, last + 1, sizeof *levels, compare_doubles);
        places[i] = (float)(level - levels) / (float)last;
    }
    model->weights[model->axis_count++] = 1;
}

vkern_status model_create(const double *values, size_t point_count, int axis_count,
                          model **created) {
    model *made = calloc(1, sizeof *made);
    double *levels = calloc(point_count, sizeof *levels);
    float *floats = calloc(point_count, ((size_t)axis_count + 3) * sizeof *floats);
    if (!made || !levels || !floats) {
        free(made);
        free(levels);
        free(floats);
        return FAIL_HOST_MEMORY();
    }
    *made = (model){.point_count = point_count,
                    .most_held = CLAMP(MAX_PROJECTIONS / point_count, ALWAYS_HELD, MAX_HELD),
                    .speed_parts = floats,
                    .one_parts = floats + point_count,
                    .explained = floats + 2 * point_count,
                    .places = floats + 3 * point_count};
    for (int axis = 0; axis < axis_count; axis++)
        add_axis(made, values + axis, (size_t)axis_count, levels);
    free(levels);
    *created = made;
    return VKERN_OK;
}

void model_destroy(model *model) {
    if (!model)
        return;
    free(model->speed_parts);
    free(model->projections.items);
    free(model->seen.items);
    free(model);
}

vkern_status model_observe(model *model, size_t point, double speed) {
    return LIST_APPEND(&model->seen, ((observation){point, speed}));
}

static float gap_between(float a, float b) {
    return fabsf(a - b) * GAP_ACROSS_AN_AXIS + (a != b ? GAP_OF_ANY_CHANGE : 0);
}

static double correlation(const model *model, size_t a, size_t b) {
    double gap = 0;
    for (int axis = 0; axis < model->axis_count; axis++) {
        const float *places = model->places + model->point_count * (size_t)axis;
        gap += model->weights[axis] * gap_between(places[a], places[b]);
    }
    return exp(-gap);
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Ends row `i` of the Cholesky factor, and carries of_speeds and of_ones on to it. */
static void solve_row(model *model, size_t i, double *row) {
    const double speed = MAX(model->seen.items[i].speed, model->floor);
    row[i] = sqrt(MAX(1 + NOISE - dot(row, row, i), NOISE));
    model->of_speeds[i] = (speed - dot(row, model->of_speeds, i)) / row[i];
    model->of_ones[i] = (1 - dot(row, model->of_ones, i)) / row[i];
}

typedef struct level {
    double mean, variance;
} level;

static level likeliest_level(const model *model, size_t count) {
    const double cross = dot(model->of_speeds, model->of_ones, count);
    const double mean = cross / dot(model->of_ones, model->of_ones, count);
    const double squares = dot(model->of_speeds, model->of_speeds, count) - mean * cross;
    return (level){mean, MAX(squares, 1e-300) / (double)count};
}

static double log_posterior(model *model, double (*factor)[MAX_HELD]) {
    const observation *seen = model->seen.items;
    const size_t count = model->seen.count;
    double result = 0;
    for (size_t i = 0; i < count; i++) {
        double *row = factor[i];
        for (size_t j = 0; j < i; j++)
            row[j] = (correlation(model, seen[i].point, seen[j].point) - dot(row, factor[j], j)) /
                     factor[j][j];
        solve_row(model, i, row);
        result -= log(row[i]);
    }
    for (int axis = 0; axis < model->axis_count; axis++)
        result -= pow(log(model->weights[axis]) / SPREAD_OF_WEIGHTS, 2) / 2;
    return result - (double)count / 2 * log(likeliest_level(model, count).variance);
}

/* Each weight in turn goes up, or else down, for as long as that explains the speeds better. */
static vkern_status fit_weights(model *model) {
    double(*factor)[MAX_HELD] = calloc(MAX_HELD, sizeof *factor);
    if (!factor)
        return FAIL_HOST_MEMORY();
    double best = log_posterior(model, factor);
    for (int axis = 0; axis < model->axis_count; axis++)
        for (int turns = 0; turns < 2;) {
            const double before = model->weights[axis];
            model->weights[axis] = turns == 0 ? before * 1.5 : before / 1.5;
            const double tried = log_posterior(model, factor);
            if (tried > best + 1e-9) {
                best = tried;
            } else {
                model->weights[axis] = before;
                turns++;
            }
        }
    free(factor);
    return VKERN_OK;
}

static vkern_status hold_next(model *model) {
    const size_t count = model->point_count, held = model->held;
    const size_t point = model->seen.items[held].point;
    TRY(LIST_RESERVE(&model->projections, (held + 1) * count));
    float *restrict row = model->projections.items + held * count;
    memset(row, 0, count * sizeof *row);
    for (int axis = 0; axis < model->axis_count; axis++) {
        const float *places = model->places + count * (size_t)axis;
        const float weight = (float)model->weights[axis], own = places[point];
        for (size_t i = 0; i < count; i++)
            row[i] -= weight * gap_between(places[i], own);
    }
    for (size_t i = 0; i < count; i++)
        row[i] = expf(row[i]);
    double factor[MAX_HELD];
    for (size_t j = 0; j < held; j++) {
        const float *earlier = model->projections.items + j * count;
        const float share = earlier[point];
        factor[j] = share;
        for (size_t i = 0; i < count; i++)
            row[i] -= share * earlier[i];
    }
    solve_row(model, held, factor);
    for (size_t i = 0; i < count; i++) {
        row[i] /= (float)factor[held];
        model->speed_parts[i] += row[i] * (float)model->of_speeds[held];
        model->one_parts[i] += row[i] * (float)model->of_ones[held];
        model->explained[i] += row[i] * row[i];
    }
    model->held++;
    return VKERN_OK;
}

static int faster_first(const void *a, const void *b) {
    return compare_doubles(&((const observation *)b)->speed, &((const observation *)a)->speed);
}

static vkern_status refit(model *model) {
    observation *seen = model->seen.items;
    const size_t count = model->seen.count;
    qsort(seen, count, sizeof *seen, faster_first);
    model->floor = seen[count - 1 - count / 10].speed;
    if (count > model->most_held) {
        /* The fastest stay, and an even spread of the rest. */
        const size_t kept = model->most_held * 2 / 3, fastest = kept / 4;
        for (size_t i = fastest; i < kept; i++)
            seen[i] = seen[fastest + (i - fastest) * (count - fastest) / (kept - fastest)];
        model->seen.count = kept;
    }
    model->next_fit = MIN(model->seen.count * 5 / 4, model->most_held) + 1;
    model->held = 0;
    memset(model->speed_parts, 0, 3 * model->point_count * sizeof(float));
    return fit_weights(model);
}

vkern_status model_expect(model *model, float *improvements) {
    if (model->seen.count >= model->next_fit)
        TRY(refit(model));
    while (model->held < model->seen.count)
        TRY(hold_next(model));
    const level level = likeliest_level(model, model->held);
    double best = 0;
    for (size_t i = 0; i < model->held; i++)
        best = MAX(best, model->seen.items[i].speed);
    const double scale = sqrt(level.variance);
    for (size_t i = 0; i < model->point_count; i++) {
        const double mean = level.mean * (1 - model->one_parts[i]) + model->speed_parts[i];
        const float doubt = sqrtf(MAX(1 - model->explained[i], 1e-6F));
        const float z = (float)CLAMP((mean - best) / scale / doubt, -12, 12);
        const float below = erfcf(-z / sqrtf(2)) / 2, density = expf(-z * z / 2) / 2.5066283F;
        improvements[i] = MAX(doubt * (z * below + density), 0);
    }
    return VKERN_OK;
}
