/* Choosing a variant for a nest. */
#include "kernels/nest/variant.h"

#include "kernels/expression/ops.h"

/* What the loops do for each point. */
typedef struct loop_facts {
    int64_t loads, loaded_bytes, loaded_words, widest_bytes;
    int64_t bytes_alike_in_rows; /* of the loads that neighbouring rows share */
    int64_t stored_in_word;      /* elements of the narrowest output */
    vkern_dtype first_loaded, first_stored;
    int64_t weight;
    int64_t turns; /* of the loops within routines, at most */
} loop_facts;

static loop_facts facts_of(const nest *of) {
    loop_facts facts = {.widest_bytes = 1};
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++) {
        const int64_t bytes = dtype_bytes(step->dtype);
        facts.turns += step_turns(step);
        if (step->kind == STEP_LOAD || step->kind == STEP_STORE)
            facts.widest_bytes = MAX(facts.widest_bytes, step_is_in_loop(of, step) ? bytes : 1);
        if (!step_is_in_loop(of, step) && step->kind != STEP_REDUCE)
            continue;
        facts.weight += step_weight(of, step);
        if (step->kind == STEP_LOAD) {
            facts.loads++;
            facts.loaded_bytes += bytes;
            if (of->row_axes > 0 && !(step->axes >> (of->row_axes - 1) & 1))
                facts.bytes_alike_in_rows += bytes;
            facts.loaded_words += dtype_cells(step->dtype);
            if (!facts.first_loaded || facts.first_loaded == VKERN_BOOL)
                facts.first_loaded = step->dtype;
        } else if (step->kind == STEP_STORE) {
            facts.stored_in_word = MAX(facts.stored_in_word, 4 / MAX(bytes, 1));
            facts.first_stored = facts.first_stored ? facts.first_stored : step->dtype;
        }
    }
    return facts;
}

bool nest_goes_across(const nest *of) {
    return of->row_axes > 0 &&
           nest_bytes_along(of, of->row_axes - 1) < nest_bytes_along(of, of->base.ndim - 1);
}

/* A reduction's vectors are for the sake of loads that lie in runs, or that they share. */
bool nest_allows_vector(const nest *of, bool is_across, int64_t vector) {
    const int axis = (is_across ? of->row_axes : of->base.ndim) - 1;
    const bool is_shared = is_across && of->base.shape[axis] % vector == 0;
    bool scatters = false, gains = false;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++) {
        if (!step_is_in_loop(of, step) || (step->kind != STEP_LOAD && step->kind != STEP_STORE))
            continue;
        const bool is_run = nest_is_run(of, step, axis, vector);
        scatters |= !is_run && step->kind == STEP_STORE;
        gains |= is_run || (is_shared && !(step->axes >> axis & 1));
    }
    return vector == 1 || (gains && !scatters);
}

static int32_t widest_allowed(const nest *of, bool is_across, int64_t vector) {
    while (!nest_allows_vector(of, is_across, vector))
        vector /= 2;
    return (int32_t)vector;
}

/* Each holds its inputs, and a result with what it is made of. */
int64_t nest_most_elements(const gpu_info *gpu, const nest *of, int64_t workgroup) {
    const loop_facts facts = facts_of(of);
    const int64_t words = ceil_div(facts.widest_bytes, 4) * (MIN(facts.loads, 8) + 2);
    return floor_pow2(held_within_registers(gpu, workgroup, words));
}

/* The largest tile of up to 4096 elements that the matrices fill, or else `plain`. */
static config tiled_if_possible(const gpu_info *gpu, const nest *of, const loop_facts *facts,
                                config plain) {
    const int64_t *matrix = of->base.shape + of->base.ndim - 2;
    const staging staged = nest_staging(of, NULL, NULL);
    config tiled = plain;
    int32_t *own = tiled.of;
    while (own[NEST_VECTOR] > 1 && matrix[1] % own[NEST_VECTOR] != 0)
        own[NEST_VECTOR] /= 2;
    /* Lines that start anywhere are best written in long stretches, and by few invocations. */
    const bool is_ragged = own[NEST_VECTOR] < plain.of[NEST_VECTOR] && own[NEST_VECTOR] == 1;
    /* Packed elements take few registers on their way, and need more of them in flight. */
    const bool is_packed = staged.packed_bytes && (facts->loads == 1 || facts->widest_bytes <= 2);
    own[NEST_WORKGROUP] = own[NEST_LANES] = is_ragged || is_packed ? 128 : own[NEST_WORKGROUP];
    const int64_t most_lines = staged.column_words == 0 ? 16 : own[NEST_VECTOR] > 1 ? 64 : 32;
    const int64_t elements =
        MIN(is_ragged || is_packed ? 16 : 8, nest_most_elements(gpu, of, own[NEST_WORKGROUP]));
    for (own[NEST_UNROLL] = (int32_t)MAX(elements / own[NEST_VECTOR], 1); own[NEST_UNROLL] > 0;
         own[NEST_UNROLL] /= 2) {
        const int64_t in_group = (int64_t)own[NEST_WORKGROUP] * own[NEST_UNROLL] * own[NEST_VECTOR];
        own[NEST_TILE] =
            (int32_t)MIN(MIN(most_lines, in_group / NEST_SHORTEST_TILED), ceil_pow2(matrix[0]));
        if (nest_tile_columns(&tiled) <= ceil_pow2(matrix[1]) &&
            nest_is_valid(gpu, &of->base, &tiled))
            return tiled;
    }
    return plain;
}

static bool is_narrow_integer(vkern_dtype dtype) {
    return dtype && dtype_is_integer(dtype) && dtype_bytes(dtype) < 4;
}

/* The size of element by which an invocation's loads are counted. Narrow types need more in flight,
 * and narrow integers even where the other side is wide. A narrow result does only once the work
 * fills the device. */
static int64_t pacing_bytes(const gpu_info *gpu, const nest *of, const loop_facts *facts) {
    if (is_narrow_integer(facts->first_loaded))
        return dtype_bytes(facts->first_loaded);
    const bool narrows =
        facts->first_stored == VKERN_BOOL || is_narrow_integer(facts->first_stored);
    return narrows && nest_count(of, ~0U) >= 32 * KIB * gpu->processors
               ? dtype_bytes(facts->first_stored)
               : facts->widest_bytes;
}

/* 16 bytes of the widest operand, and no less than a word of any output. */
static int64_t full_vector(const loop_facts *facts) {
    return MAX(MIN(4, 16 / facts->widest_bytes), facts->stored_in_word);
}

/* Where units straddle lines, each element of a stencil's many loads finds its own place. */
static int64_t within_lines(const nest *of, const loop_facts *facts, int64_t vector) {
    const int last = of->base.ndim - 1;
    int gathered = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        gathered += step->kind == STEP_LOAD && of->places[step->place].strides[last] == 1 &&
                    !nest_is_shifted_run(of, step, last, vector);
    while (gathered >= 3 && facts->widest_bytes >= 4 && vector > facts->stored_in_word &&
           of->base.shape[last] % vector != 0)
        vector /= 2;
    return vector;
}

static config elementwise_config(const gpu_info *gpu, const nest *of, const loop_facts *facts) {
    const int64_t affordable = nest_most_elements(gpu, of, 256);
    /* Long steps take many registers, and smaller workgroups fit a processor more tightly. */
    const int32_t workgroup = workgroup_up_to(gpu, facts->weight > 128 ? 128 : 256);
    const int32_t vector =
        widest_allowed(of, false, within_lines(of, facts, MIN(full_vector(facts), affordable)));
    /* Compiling many loads takes a software device long, and many long steps any. */
    const int64_t most = MIN(MIN(affordable, floor_pow2(1024 / MAX(facts->weight, 1))) / vector, 4);
    /* Where steps outweigh the bytes, more elements share what an invocation takes to begin. */
    const bool is_busy = facts->widest_bytes <= 2 && facts->weight > 24 &&
                         nest_count(of, ~0U) >= 32 * KIB * gpu->processors;
    const int64_t unroll =
        gpu_is_software(gpu)
            ? 1
            : CLAMP((is_busy ? 32 : 16) / (vector * pacing_bytes(gpu, of, facts)), 1, most);
    const config plain = {{workgroup, vector, (int32_t)unroll, workgroup, 1}};
    if (gpu_is_software(gpu) || !nest_wants_tiles(of))
        return plain;
    /* The channels of a pixel share their cache lines, and so few bytes would fill no tile. */
    const bool is_planar = is_narrow_integer(facts->first_loaded) &&
                           nest_staging(of, NULL, NULL).words > 0 &&
                           of->base.shape[of->base.ndim - 2] <= 4;
    return is_planar ? plain : tiled_if_possible(gpu, of, facts, plain);
}

/* About 64 bytes in flight, as far as the code stays short. */
static int32_t unroll_for(const gpu_info *gpu, const nest *of, const loop_facts *facts,
                          const config *chosen, int64_t units) {
    const int64_t vector = chosen->of[NEST_VECTOR];
    if (gpu_is_software(gpu))
        return facts->weight > 8 || units < 2 ? 1 : 2;
    const int64_t shared = chosen->of[NEST_ACROSS] ? facts->bytes_alike_in_rows : 0;
    const int64_t bytes = MAX(vector * (facts->loaded_bytes - shared) + shared, vector);
    /* Sums over pairs gain most from a long round, whose code is shorter without range checks. */
    const int64_t most_weight = shared && gpu->keeps_subnormals ? 1408 : 1024;
    const int64_t words = bytes / 4 + vector * of->reduction_count * nest_partial_words(of);
    const int64_t held =
        MIN(held_within_registers(gpu, 256, words), most_weight / MAX(vector * facts->weight, 1));
    const int64_t most = shared && vector == 4 ? 4 : 8;
    return (int32_t)floor_pow2(
        MIN(MIN(held, units), CLAMP(ceil_pow2(ceil_div(64, bytes)), 2, most)));
}

/* Before a driver's cap ends the loops; it may be 0. */
static int64_t rounds_within_limit(const gpu_info *gpu, const nest *of, const loop_facts *facts,
                                   const config *chosen) {
    const int64_t limit = of->reduction_count ? gpu_loop_limit_for_sums(gpu) : gpu->loop_limit;
    const int64_t held = (int64_t)chosen->of[NEST_VECTOR] * chosen->of[NEST_UNROLL];
    /* A round may be done again, and a quarter is left for the steps between the loops. */
    const int64_t turns = of->loop_count * (2 + held * (1 + 2 * facts->turns));
    return limit ? MIN(limit * 3 / 4 / turns, NEST_MAX_ROUNDS) : NEST_MAX_ROUNDS;
}

/* So many rows lie side by side in a workgroup, at least. */
static int64_t side_by_side(const nest *of, const config *chosen) {
    const int64_t units = nest_side_of(of, true, chosen->of[NEST_VECTOR]).units;
    return chosen->of[NEST_ACROSS] ? MIN(32, ceil_pow2(units)) : 1;
}

/* A workgroup takes as many rows as leave it about 256 invocations, or with several loops 128. */
static void set_lanes(const gpu_info *gpu, const nest *of, int64_t wanted, int32_t most_invocations,
                      config *chosen) {
    int32_t *own = chosen->of;
    const int64_t rows = side_by_side(of, chosen);
    const int64_t words =
        (int64_t)(own[NEST_ACROSS] ? own[NEST_VECTOR] : 1) * nest_partial_words(of);
    const int64_t most =
        MIN(workgroup_up_to(gpu, most_invocations), floor_pow2(gpu->max_shared_bytes / 4 / words));
    own[NEST_LANES] =
        (int32_t)CLAMP(ceil_pow2(wanted), of->row_axes ? 1 : MIN(64, most), MAX(most / rows, 1));
    own[NEST_WORKGROUP] = of->row_axes ? (int32_t)MAX(own[NEST_LANES] * rows,
                                                      MIN(of->loop_count > 1 ? 128 : 256, most))
                                       : own[NEST_LANES];
    own[NEST_WORKGROUP] = (int32_t)MIN(own[NEST_WORKGROUP], most);
    own[NEST_SUBGROUP] = own[NEST_LANES] > 1 && (!own[NEST_ACROSS] || rows < 32)
                             ? gpu_shuffling_subgroup(gpu, own[NEST_WORKGROUP])
                             : 0;
}

/* Enough workgroups to fill the device many times, unless that costs a pass for little. */
static void set_rounds(const gpu_info *gpu, const nest_pass *pass, int64_t groups_for_a_processor,
                       int64_t most, config *chosen) {
    const int64_t groups = pass->row_groups * pass->splits;
    const int64_t rounds = pass->splits <= 4
                               ? ceil_pow2(pass->splits)
                               : floor_pow2(groups / (groups_for_a_processor * gpu->processors));
    chosen->of[NEST_ROUNDS] = (int32_t)MIN(MIN(rounds, ceil_pow2(pass->splits)), most);
}

static int32_t largest_workgroup(const gpu_info *gpu) {
    return gpu_is_software(gpu) ? 256 : (int32_t)CLAMP(gpu->processor_registers / 64, 128, 1024);
}

/* The partial results of very short splits would need about as much scratch memory as the input. */
static bool makes_headway(const nest *of, const config *config) {
    const nest_pass pass = nest_pass_of(of, config);
    return pass.splits <= (of->loop_count > 1 ? 1 : ceil_div(pass.positions.elements, 8));
}

static void plan_one_loop(const gpu_info *gpu, const nest *of, const loop_facts *facts,
                          config *chosen) {
    const int64_t units = nest_pass_of(of, chosen).positions.units;
    chosen->of[NEST_UNROLL] = unroll_for(gpu, of, facts, chosen, ceil_pow2(units));
    const bool is_small = nest_count(of, ~0U) <= 64 * KIB;
    /* Many totals are slow to join, and a second level of them takes many registers. */
    const bool has_many_totals =
        chosen->of[NEST_ACROSS] && chosen->of[NEST_VECTOR] * of->reduction_count > 8;
    /* Each round adds to all of them, which fewer rows and more positions make cheaper. */
    if (has_many_totals && facts->bytes_alike_in_rows && chosen->of[NEST_UNROLL] < 4 &&
        chosen->of[NEST_VECTOR] == 4) {
        chosen->of[NEST_VECTOR] = 2;
        chosen->of[NEST_UNROLL] = unroll_for(gpu, of, facts, chosen, ceil_pow2(units));
    }
    set_lanes(gpu, of, ceil_div(units, chosen->of[NEST_UNROLL]),
              is_small          ? largest_workgroup(gpu)
              : has_many_totals ? 128
                                : 256,
              chosen);
    const nest_pass pass = nest_pass_of(of, chosen);
    const int64_t most = MIN(floor_pow2(rounds_within_limit(gpu, of, facts, chosen)),
                             has_many_totals ? NEST_ROUNDS_OF_A_TOTAL : NEST_MAX_ROUNDS);
    /* Each invocation ends by joining its totals, which several loads should make up for. */
    set_rounds(gpu, &pass, facts->weight > 64 ? 3 : facts->weight > 32 ? 8 : 24, most, chosen);
    while (!makes_headway(of, chosen) && chosen->of[NEST_ROUNDS] < NEST_ROUNDS_OF_A_TOTAL)
        chosen->of[NEST_ROUNDS] *= 2;
}

/* The words of a row that an invocation keeps from loop to loop. */
static int64_t holdable_words(const gpu_info *gpu, const loop_facts *facts) {
    const int64_t words = gpu_is_software(gpu) ? 8 : MIN(48, held_within_registers(gpu, 512, 2));
    /* Elements of 16 bits wait in pairs. */
    const int64_t unpacked = facts->widest_bytes <= 2 ? words * 4 / 3 : words;
    return MIN(unpacked, 2048 * facts->loaded_words / MAX(facts->weight, 1));
}

/* A row stays in one workgroup, and if it can, in registers. */
static void plan_several_loops(const gpu_info *gpu, const nest *of, const loop_facts *facts,
                               config *chosen) {
    int32_t *own = chosen->of;
    const int64_t elements = MAX(holdable_words(gpu, facts) / MAX(facts->loaded_words, 1), 1);
    const int64_t rows = nest_count(of, ~nest_position_axes(of));
    const int64_t length = nest_count(of, nest_position_axes(of));
    const bool has_many_rows = rows * length >= 4 * KIB * gpu->processors;
    /* Lanes that lie across each other join through memory, and a short column needs none. */
    if (own[NEST_ACROSS] && rows >= 2 * KIB * gpu->processors && length <= MIN(elements, 32)) {
        own[NEST_VECTOR] = (int32_t)MIN(own[NEST_VECTOR], floor_pow2(elements / length));
        own[NEST_UNROLL] = (int32_t)length;
        set_lanes(gpu, of, 1, 256, chosen);
        return;
    }
    const int64_t units = nest_pass_of(of, chosen).positions.units;
    const int64_t most = CLAMP(elements / own[NEST_VECTOR], 1, 8);
    /* Even with few rows, more than 256 lanes would only take longer to join. */
    const int64_t wanted = MAX(ceil_div(units, MIN(most, 16 / CLAMP(facts->widest_bytes, 2, 4))),
                               MIN(units, has_many_rows ? 8 : 256));
    set_lanes(gpu, of, wanted, largest_workgroup(gpu) / (has_many_rows ? 2 : 1), chosen);
    const int64_t share = ceil_div(units, own[NEST_LANES]);
    own[NEST_UNROLL] = share <= most ? (int32_t)(share > 4 ? round_up(share, 2) : share)
                                     : unroll_for(gpu, of, facts, chosen, most);
    own[NEST_ROUNDS] = (int32_t)MIN(ceil_pow2(ceil_div(share, own[NEST_UNROLL])),
                                    floor_pow2(rounds_within_limit(gpu, of, facts, chosen)));
}

config nest_fallback(const gpu_info *gpu, const problem *problem) {
    const nest *of = (const nest *)problem;
    const loop_facts facts = facts_of(of);
    if (of->reduction_count == 0)
        return elementwise_config(gpu, of, &facts);
    const bool is_across = nest_goes_across(of);
    const int64_t words = facts.loaded_words + 2 * (int64_t)nest_partial_words(of) *
                                                   (is_across ? of->reduction_count : 1);
    const int64_t vector =
        MIN(full_vector(&facts), floor_pow2(held_within_registers(gpu, 256, words)));
    config chosen = {{1, widest_allowed(of, is_across, vector), 1, 1, 1, is_across}};
    (of->loop_count > 1 ? plan_several_loops : plan_one_loop)(gpu, of, &facts, &chosen);
    return chosen;
}

config nest_config_for_partials(const gpu_info *gpu, const nest *of, const nest_pass *before) {
    const int64_t unroll =
        gpu_is_software(gpu) ? 2 : CLAMP(16 / (of->reduction_count * nest_partial_words(of)), 2, 8);
    config chosen = {{1, 1, (int32_t)floor_pow2(MIN(unroll, before->splits)), 1, 1,
                      before->config.of[NEST_ACROSS]}};
    const bool is_small = nest_count(of, ~nest_position_axes(of)) < INT64_C(32) * gpu->processors;
    set_lanes(gpu, of, ceil_div(before->splits, chosen.of[NEST_UNROLL]),
              is_small && before->splits > 2 * KIB ? largest_workgroup(gpu) : 256, &chosen);
    const nest_pass pass = nest_pass_over(of, &chosen, before->splits);
    set_rounds(gpu, &pass, 32, NEST_ROUNDS_OF_A_TOTAL, &chosen);
    return chosen;
}

/* Each address takes two pushed words, and the first workgroup one. */
static bool has_room_for_operands(const gpu_info *gpu, const nest *of) {
    int outputs = 0;
    for (int i = 0; i < of->operand_count; i++)
        outputs += of->operands[i].is_output;
    return outputs <= GPU_MAX_RESULTS && 2 * (of->operand_count + 2) + 1 <= gpu_push_words(gpu);
}

bool nest_is_valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const nest *of = (const nest *)problem;
    const int32_t *own = config->of;
    const loop_facts facts = facts_of(of);
    return has_room_for_operands(gpu, of) && own[NEST_WORKGROUP] <= gpu->max_invocations &&
           own[NEST_LANES] <= own[NEST_WORKGROUP] &&
           gpu_allows_subgroups(gpu, own[NEST_SUBGROUP], own[NEST_WORKGROUP]) &&
           nest_allows_vector(of, own[NEST_ACROSS], own[NEST_VECTOR]) &&
           (!own[NEST_TILE] || nest_allows_tiles(of, config)) &&
           INT64_C(4) * nest_shared_words(of, config) <= gpu->max_shared_bytes &&
           own[NEST_ROUNDS] <= rounds_within_limit(gpu, of, &facts, config) &&
           (of->reduction_count == 0 || makes_headway(of, config));
}

static const parameter parameters[] = {
    [NEST_WORKGROUP] = PARAMETER("workgroup", 32, 64, 128, 256, 512, 1024),
    [NEST_VECTOR] = PARAMETER("vector", 1, 2, 4),
    [NEST_UNROLL] = PARAMETER("unroll", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
                              18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32),
    [NEST_LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [NEST_ROUNDS] = PARAMETER("rounds", 1, 2, 4, 8, 16, 32, 64, 128, NEST_MAX_ROUNDS),
    [NEST_ACROSS] = SWITCH_OF(0, "across"),
    [NEST_SUBGROUP] = SUBGROUP_PARAMETER,
    [NEST_TILE] = PARAMETER("tile", 0, 2, 4, 8, 16, 32, 64, 128),
    {0},
};

const family nest_family = {.name = "nest",
                            .problem_bytes = sizeof(nest),
                            .keys = (const problem_key[]){{0}},
                            .parameters = parameters,
                            .valid = nest_is_valid,
                            .fallback = nest_fallback};
