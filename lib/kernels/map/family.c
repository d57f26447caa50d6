#include "kernels/map/map.h"

#include "base/numbers.h"
#include <inttypes.h>

extern const gpu_shader shader_map_32, shader_map_64;

enum { WORKGROUP, VECTOR, UNROLL, TILE };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8, 16),
    [TILE] = PARAMETER("tile", 0, 2, 4, 8, 16, 32, 64, 128),
    {0},
};

static const problem_key keys[] = {
    {.name = "op",
     .kind = &key_expression,
     .offset = offsetof(map_problem, op),
     .always_printed = true},
    FUSED_LAYOUT_KEYS,
    {0},
};

/* Along shorter rows, the cache joins the loads well enough. */
enum { MIN_TILED_LENGTH = 16 };

/* Whether the input's elements are adjacent along this axis, and not along the last. */
static bool lies_along(const layout *input, int axis) {
    const int last = input->ndim - 1;
    return imaxabs(input->strides[axis]) == 1 && imaxabs(input->strides[last]) > 1 &&
           input->shape[last] >= MIN_TILED_LENGTH;
}

/* Tiles span the last two axes, so one along which an input lies moves next to the last. */
static void prepare_for_tiles(layout *layouts, int count) {
    const int second_last = layouts[0].ndim - 2;
    for (int input = 0; input < count - 1; input++)
        for (int axis = 0; axis <= second_last; axis++) {
            if (!lies_along(&layouts[input], axis))
                continue;
            int order[VKERN_MAX_DIMS];
            for (int i = 0; i < VKERN_MAX_DIMS; i++)
                order[i] = i == second_last ? axis : i + (i >= axis && i < second_last);
            for (int i = 0; i < count; i++)
                layouts[i] = layout_permuted(&layouts[i], order);
            return;
        }
}

void map_set_layouts(map_problem *map, layout *layouts) {
    const int count = fused_operand_count(map);
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&layouts[count - 1], order);
    for (int i = 0; i < count; i++)
        layouts[i] = layout_permuted(&layouts[i], order);
    layouts_merge_axes(layouts, count);
    prepare_for_tiles(layouts, count);
    fused_set_layouts(map, layouts);
}

static vkern_status normalize(problem *problem) {
    map_problem *map = (map_problem *)problem;
    if (!expression_gives(&map->op))
        return FAIL(VKERN_ERROR_ARGUMENT, "map needs op=copy, op=fill or an expression, such as "
                                          "op=sin or op=add(mul(a,b),s0)");
    if (expression_uses_index(&map->op) && map->op.input_count > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "index() goes with no arrays");
    layout layouts[PROBLEM_MAX_OPERANDS] = {0};
    map->has_output = true;
    TRY(fused_check(map, layouts));
    map_set_layouts(map, layouts);
    return VKERN_OK;
}

/* A bit for each input that a tile takes through shared memory, and for each that it can pack. */
typedef struct staging {
    unsigned inputs, packed;
    int32_t words;        /* in an element of them all */
    int32_t packed_bytes; /* likewise, of the packed ones */
} staging;

static staging staging_of(const map_problem *map) {
    staging staged = {0};
    for (int i = 0; i < map->op.input_count && map->strides.axis_count >= 2; i++) {
        const layout input = fused_layout_of(map, i);
        if (!lies_along(&input, input.ndim - 2))
            continue;
        staged.inputs |= 1U << i;
        staged.words += (int32_t)dtype_cells(fused_dtype_of(map, i));
        if (fused_has_packed_columns(map, i)) {
            staged.packed |= 1U << i;
            staged.packed_bytes += (int32_t)dtype_bytes(fused_dtype_of(map, i));
        }
    }
    return staged;
}

static staging staging_in_variant(const map_problem *map, const config *config) {
    staging staged = config->of[TILE] ? staging_of(map) : (staging){0};
    if (config->of[VECTOR] < 4 || config->of[TILE] < 4)
        staged.packed = staged.packed_bytes = 0;
    return staged;
}

static int32_t column_words(const map_problem *map, const config *config) {
    const staging staged = staging_in_variant(map, config);
    const int32_t rows = config->of[TILE];
    return (staged.words - __builtin_popcount(staged.packed)) * rows +
           staged.packed_bytes * rows / 4;
}

static int64_t group_elements(const config *config) {
    return (int64_t)config->of[WORKGROUP] * config->of[UNROLL] * config->of[VECTOR];
}

static bool allows_tile(const gpu_info *gpu, const map_problem *map, const config *config) {
    const int64_t rows = config->of[TILE], columns = group_elements(config) / rows;
    const int64_t words = column_words(map, config);
    return map->strides.axis_count >= 2 && !expression_uses_index(&map->op) &&
           columns >= config->of[VECTOR] &&
           map->base.shape[map->base.ndim - 1] % config->of[VECTOR] == 0 &&
           (words == 0 || 4 * columns * (words + 1) <= gpu->max_shared_bytes);
}

/* Inputs may be gathered into a unit, but scattering one would write parts of cache lines. */
static bool allows_vector(const map_problem *map, int64_t vector) {
    return fused_access_of(map, map->op.input_count, vector) != ACCESS_EACH || vector == 1;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const map_problem *map = (const map_problem *)problem;
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           allows_vector(map, config->of[VECTOR]) &&
           expression_fits_loop_limit(&map->op, (int64_t)config->of[VECTOR] * config->of[UNROLL],
                                      gpu->loop_limit) &&
           (config->of[TILE] == 0 || allows_tile(gpu, map, config));
}

/* Between two uses of a row this long, the streams of the others push it out of the cache. */
static bool repeats_long_rows(const map_problem *map) {
    bool found = false;
    for (int i = 0; i < map->op.input_count && map->strides.axis_count >= 2; i++) {
        const layout input = fused_layout_of(map, i);
        const int last = input.ndim - 1;
        found |= input.strides[last - 1] == 0 && input.strides[last] != 0 &&
                 input.shape[last] * dtype_bytes(fused_dtype_of(map, i)) >= MIB;
    }
    return found;
}

static bool wants_tiles(const map_problem *map) {
    return staging_of(map).words > 0 || repeats_long_rows(map);
}

/* Each holds its inputs, and a result with what it is made of. */
static int64_t most_elements(const gpu_info *gpu, const map_problem *map, int64_t workgroup) {
    const int64_t words = ceil_div(fused_widest_bytes(map), 4) * (map->op.input_count + 2);
    return floor_pow2(held_within_registers(gpu, workgroup, words));
}

/* The largest tile of up to 4096 elements that the matrices fill, or else `plain`. */
static config tiled_if_possible(const gpu_info *gpu, const map_problem *map, config plain) {
    const int64_t *matrix = map->base.shape + map->base.ndim - 2;
    config tiled = plain;
    while (tiled.of[VECTOR] > 1 && matrix[1] % tiled.of[VECTOR] != 0)
        tiled.of[VECTOR] /= 2;
    /* Rows that start anywhere are best written in long stretches, and by few invocations. */
    const bool is_ragged = tiled.of[VECTOR] < plain.of[VECTOR] && tiled.of[VECTOR] == 1;
    /* Packed elements take few registers on their way, and need more of them in flight. */
    const bool is_packed =
        staging_of(map).packed && (map->op.input_count == 1 || fused_widest_bytes(map) <= 2);
    tiled.of[WORKGROUP] = is_ragged || is_packed ? 128 : plain.of[WORKGROUP];
    const int64_t most_rows = staging_of(map).words == 0 ? 16 : tiled.of[VECTOR] > 1 ? 64 : 32;
    const int64_t elements =
        MIN(is_ragged || is_packed ? 16 : 8, most_elements(gpu, map, tiled.of[WORKGROUP]));
    for (tiled.of[UNROLL] = (int32_t)MAX(elements / tiled.of[VECTOR], 1); tiled.of[UNROLL] > 0;
         tiled.of[UNROLL] /= 2) {
        const int64_t rows = MIN(most_rows, group_elements(&tiled) / MIN_TILED_LENGTH);
        tiled.of[TILE] = (int32_t)MIN(rows, ceil_pow2(matrix[0]));
        if (group_elements(&tiled) / tiled.of[TILE] <= ceil_pow2(matrix[1]) &&
            valid(gpu, &map->base, &tiled))
            return tiled;
    }
    return plain;
}

static bool is_narrow_integer(vkern_dtype dtype) {
    return dtype_is_integer(dtype) && dtype_bytes(dtype) < 4;
}

/* The size of element by which an invocation's loads are counted. Narrow types need more in flight,
 * and narrow integers even where the other side is wide. A narrow result does only once the work
 * fills the device. */
static int64_t pacing_bytes(const gpu_info *gpu, const map_problem *map) {
    const vkern_dtype result = expression_gives(&map->op);
    if (is_narrow_integer(map->base.dtype))
        return dtype_bytes(map->base.dtype);
    const bool narrows = result == VKERN_BOOL || is_narrow_integer(result);
    return narrows && fused_element_count(map) >= 32 * KIB * gpu->processors
               ? dtype_bytes(result)
               : fused_widest_bytes(map);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const map_problem *map = (const map_problem *)problem;
    /* 16 bytes of the widest operand, and no less than a word of the output. */
    const int64_t full =
        MAX(MIN(4, 16 / fused_widest_bytes(map)), 4 / dtype_bytes(expression_gives(&map->op)));
    const int64_t affordable = most_elements(gpu, map, 256);
    int32_t vector = (int32_t)MIN(full, affordable);
    while (!allows_vector(map, vector))
        vector /= 2;
    /* Compiling many loads takes a software device long. */
    const int64_t unit_bytes = vector * pacing_bytes(gpu, map);
    const int32_t unroll =
        gpu_is_software(gpu) ? 1 : (int32_t)CLAMP(16 / unit_bytes, 1, MIN(affordable / vector, 4));
    const config plain = {
        {[WORKGROUP] = workgroup_up_to(gpu, 256), [VECTOR] = vector, [UNROLL] = unroll}};
    /* The channels of a pixel share their cache lines, and so few bytes would fill no tile. */
    const staging staged = staging_of(map);
    const bool is_planar = is_narrow_integer(problem->dtype) && staged.inputs != staged.packed &&
                           problem->shape[problem->ndim - 2] <= 4;
    return wants_tiles(map) && !is_planar && !gpu_is_software(gpu)
               ? tiled_if_possible(gpu, map, plain)
               : plain;
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const map_problem *map = (const map_problem *)problem;
    const int64_t copies = (int64_t)config->of[VECTOR] * config->of[UNROLL];
    const int64_t rows = config->of[TILE], columns = group_elements(config) / MAX(rows, 1);
    return copies <= MIN(16, 2 * most_elements(gpu, map, config->of[WORKGROUP])) &&
           copies * map->op.step_count <= 128 &&
           (rows == 0 || (wants_tiles(map) && columns >= MIN_TILED_LENGTH &&
                          rows <= ceil_pow2(problem->shape[problem->ndim - 2]) &&
                          (columns <= 256 || rows >= problem->shape[problem->ndim - 2])));
}

static void link(const uint32_t *constants, gpu_links *links) {
    /* A short loop is safe. With evaluate_all in its place, a tiny add took 0.4 to 1.7 us longer
     * on NVIDIA's driver, though the machine code was nearly the same. */
    const bool is_short = constants[FUSED_UNROLL_AT] == 1 && !constants[FUSED_FIRST_STEP_AT + 2] &&
                          has_short_routines(constants);
    fused_link(constants, links);
    links_add(links, is_short ? "evaluate_all" : "evaluate_before_storing", NULL);
    links_add(links, constants[FUSED_FIRST_OWN_CONSTANT] ? "run_in_order" : "run_in_tiles", NULL);
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const map_problem *map = (const map_problem *)problem;
    const int64_t count = fused_element_count(map), rows = config->of[TILE];
    const staging staged = staging_in_variant(map, config);
    fused_pass pass = {.shader = expression_needs_f64(&map->op) ? &shader_map_64 : &shader_map_32,
                       .linker = link,
                       .groups = ceil_div(count, group_elements(config)),
                       .workgroup = config->of[WORKGROUP],
                       .vector = config->of[VECTOR],
                       .unroll = config->of[UNROLL],
                       .staged = staged.inputs,
                       .packed = staged.packed,
                       .stores = expression_gives(&map->op),
                       .constants = {(int32_t)rows, column_words(map, config), staged.packed != 0},
                       .arguments = {(uint32_t)count},
                       .argument_count = 1};
    if (rows) {
        const int64_t *matrix = problem->shape + problem->ndim - 2;
        pass.groups = count / (matrix[0] * matrix[1]) * ceil_div(matrix[0], rows) *
                      ceil_div(matrix[1], group_elements(config) / rows);
    }
    fused_dispatch(job, map, &pass, operands);
}

/* What a tile's height must suit. */
static int64_t rows_to_tile(const map_problem *map) {
    return wants_tiles(map) ? MIN(64, ceil_pow2(map->base.shape[map->base.ndim - 2])) : 0;
}

static double distance(const problem *first, const problem *second) {
    const map_problem *a = (const map_problem *)first, *b = (const map_problem *)second;
    /* Narrow loads stay valid on aligned data, but a winner among them would waste it. */
    const bool same_widths = allows_vector(a, 2) == allows_vector(b, 2) &&
                             allows_vector(a, 4) == allows_vector(b, 4) &&
                             staging_of(a).words == staging_of(b).words &&
                             staging_of(a).packed_bytes == staging_of(b).packed_bytes &&
                             rows_to_tile(a) == rows_to_tile(b);
    /* A tile's winner fills the registers. With a second input, one took an H200 four times as
     * long. */
    const bool same_registers = !wants_tiles(a) || a->op.input_count == b->op.input_count;
    return size_distance(fused_element_count(a), fused_element_count(b), 16 * MIB) +
           fused_distance(a, b) + 10.0 * !(same_widths && same_registers);
}

static _Atomic uint64_t shader_hash;

const family map_family = {
    .name = "map",
    .problem_bytes = sizeof(map_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_map_32, &shader_map_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 4,
    .promising = promising,
    .spread = map_spread,
    .ragged = map_ragged,
    .cost = map_cost,
    .describe = map_describe,
    .reference = map_reference,
};
