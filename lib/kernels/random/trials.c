/* What tuning and benchmarks need of the random family. */
#include "kernels/random/random.h"

#include "kernels/random/algorithms.h"
#include "select/example.h"
#include <inttypes.h>
#include <math.h>

void random_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t large = large_array_elements(gpu);
    problem_list_add(list, "random f32 %" PRId64 " gen=philox dist=normal", large);
    for (const char *const *name = algorithm_names; *name; name++)
        problem_list_add(list, "random f32 %" PRId64 " gen=%s dist=uniform", large, *name);
}

void random_ragged(const problem *problem, problem_list *list) {
    const random_problem *random = (const random_problem *)problem;
    /* With 12 lanes the draw takes several pieces, so the saved states are checked too. */
    static const char *const lanes[] = {" lanes=12", " lanes=1028", " lanes=13"};
    static const int counts[] = {70001, 4099, 1030};
    const int bytes = (int)MIN(bytes_of_word(problem->dtype), 4);
    const int aligns[] = {16, bytes * (int)words_of_value(problem->dtype), 2 * bytes};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        problem_list_add(list, "random %s %d align=%d gen=%s dist=%s%s",
                         vkern_dtype_name(problem->dtype), counts[i], aligns[i],
                         algorithm_names[random->gen], distribution_names[random->dist],
                         random->gen == VKERN_XOSHIRO128PP ? lanes[i] : "");
}

problem_cost random_cost(const problem *problem) {
    return (problem_cost){.bytes = (double)(problem->shape[0] * dtype_bytes(problem->dtype))};
}

void random_describe(const problem *problem, example *example) {
    const random_problem *random = (const random_problem *)problem;
    /* A ragged count also starts inside a block, and just before Philox's counter carries. */
    const int64_t inside_block = problem->shape[0] * words_of_value(problem->dtype) % 4;
    const uint64_t start = inside_block ? (UINT64_C(4) << 32) - 1024 + (uint64_t)inside_block : 0;
    example->operand_count = 3;
    example->operands[RANDOM_SPAN_ELEMENTS] =
        example_output(problem->dtype, layout_dense(1, problem->shape),
                       dtype_is_long(problem->dtype)
                           ? 16
                           : random->align + bytes_of_word(problem->dtype) * inside_block);
    example->reference_cost = 64;
    if (random->gen == VKERN_XOSHIRO128PP) {
        const layout states = layout_dense(2, (int64_t[]){random->lanes, 4});
        example->operands[RANDOM_SPAN_LANES_IN] = example_input(VKERN_U32, states, 16);
        example->operands[RANDOM_SPAN_LANES_OUT] = example_output(VKERN_U32, states, 16);
        example->reference_cost += (double)problem->shape[0] / (double)random->lanes;
    }
    scalar *scalars = example->scalars;
    scalars[RANDOM_SEED].bits = UINT64_C(0x0123456789abcdef);
    scalars[RANDOM_STREAM].bits = UINT64_C(0x1000000036);
    scalars[RANDOM_START].bits = start;
    scalars[RANDOM_LANES_AT].bits = lanes_position_after(random, start);
    example->scale = 1;
    if (random->dist == DIST_NORMAL) {
        scalars[RANDOM_STDDEV].real = 1;
        /* Vulkan lets sin and cos be 2^-11 off, and the radius reaches 6.8. */
        example->tolerance = problem->dtype == VKERN_F64 ? 0x1p-45 : 7 * 0x1p-11;
        example->rounding = dtype_bytes(problem->dtype) == 2 ? dtype_epsilon(problem->dtype) : 0;
    } else if (random->dist == DIST_INTEGERS) {
        scalars[RANDOM_LOW].bits = 5;
        /* In the wide types, about one word in 900 is rejected. */
        scalars[RANDOM_LARGEST].bits = MIN(9999999, dtype_most(problem->dtype) - 5);
    }
}

static uint32_t word_at(const random_problem *random, const example *example, uint64_t position) {
    const uint64_t seed = example->scalars[RANDOM_SEED].bits;
    const uint64_t stream = example->scalars[RANDOM_STREAM].bits;
    if (random->gen == VKERN_PCG32)
        return pcg_word(pcg_state_at(seed, stream, position));
    if (random->gen == VKERN_PHILOX) {
        const uint32_t counter[] = {(uint32_t)(position / 4), (uint32_t)(position / 4 >> 32),
                                    (uint32_t)stream, (uint32_t)(stream >> 32)};
        uint32_t block[4];
        philox_block(counter, seed, block);
        return block[position % 4];
    }
    const uint64_t lanes = (uint64_t)random->lanes;
    xoshiro_state state;
    for (int i = 0; i < 4; i++)
        state.words[i] =
            example_cell(example, RANDOM_SPAN_LANES_IN, 4 * (int64_t)(position % lanes) + i);
    for (uint64_t n = (position - example->scalars[RANDOM_LANES_AT].bits) / lanes; n > 0; n--)
        xoshiro_next(&state);
    return xoshiro_next(&state);
}

static double integer_of(const scalar *scalars, uint32_t word, uint64_t position) {
    const uint64_t range = scalars[RANDOM_LARGEST].bits + 1;
    uint64_t product = word * range;
    for (uint32_t attempt = 0; (uint32_t)product < (UINT64_C(1) << 32) % range; attempt++) {
        const uint32_t counter[] = {(uint32_t)position, (uint32_t)(position >> 32), word, attempt};
        uint32_t block[4];
        philox_block(counter, retry_key(scalars[RANDOM_SEED].bits, scalars[RANDOM_STREAM].bits),
                     block);
        product = block[0] * range;
    }
    return (double)(scalars[RANDOM_LOW].bits + (product >> 32));
}

static double uniform_at(const random_problem *random, const example *example, uint64_t position) {
    const uint32_t word = word_at(random, example, position);
    if (random->base.dtype == VKERN_F64)
        return (word >> 5) * 0x1p-27 + (word_at(random, example, position + 1) >> 6) * 0x1p-53;
    const double step = dtype_epsilon(random->base.dtype) / 2;
    return floor(word * 0x1p-32 / step) * step;
}

static double normal_at(const random_problem *random, const example *example, uint64_t position) {
    const uint64_t pair = lanes_position_after(random, position);
    const bool is_double = random->base.dtype == VKERN_F64;
    const double share = is_double ? 1 - uniform_at(random, example, pair)
                                   : (word_at(random, example, pair) + 0.5) * 0x1p-32;
    const double turns = is_double ? uniform_at(random, example, pair + 2)
                                   : word_at(random, example, pair + 1) * 0x1p-32;
    const double angle = 2 * acos(-1.0) * turns;
    return sqrt(-2 * log(share)) * (position == pair ? cos(angle) : sin(angle));
}

double random_reference(const problem *problem, const example *example, int64_t index) {
    const random_problem *random = (const random_problem *)problem;
    const uint64_t position =
        example->scalars[RANDOM_START].bits + (uint64_t)(index * words_of_value(problem->dtype));
    if (random->dist == DIST_NORMAL)
        return normal_at(random, example, position);
    if (random->dist == DIST_UNIFORM)
        return uniform_at(random, example, position);
    const uint32_t word = word_at(random, example, position);
    return random->dist == DIST_INTEGERS ? integer_of(example->scalars, word, position)
                                         : dtype_decode(problem->dtype, &word);
}
