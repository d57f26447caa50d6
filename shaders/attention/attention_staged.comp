// Attention on matrix units. A subgroup keeps its own lines as fragments, and blocks of the streamed lines
// are staged in shared memory.
//
// Nobody knows which invocation holds which element of a fragment, so a table that is loaded as one tells.
// A row's largest score and its sum are fragments too, and so need no exchange while they stand. The
// largest is only renewed when a score is far above it, which after the first block is rare.
//
//   STAGES   blocks held in shared memory: with 2, a block costs one barrier and not two
//   BY_LANE  weights become left operands within their invocations, on a device that has shown that
//            sums lie as those do. Otherwise they pass through shared memory.
//
// With precision=split, vectors and weights have two planes, of high and of low parts. Each kind of vector is
// scaled by its largest finite element so far. That goes forward only, with one stage.
//
// Builds: f16 bf16
#version 450
#extension GL_KHR_shader_subgroup_vote : require
float score_scale;
#define SCORE_SCALE score_scale
#include "attention/attention.glsl"
#include "split.glsl"
#include "product/turns.glsl"
#include "product/fragments.glsl"

layout(constant_id = 28) const uint STAGES = 1;
layout(constant_id = 31) const bool ROLLED = false;
layout(constant_id = 34) const bool BY_LANE = false;

const uint SUBGROUPS_K = 1, SUBGROUPS = WORKGROUP / SUBGROUP;
const bool WIDE_C = true;

const uint PLANES = TYPE == F32 ? 2 : 1, OF_KEYS = 0, OF_VALUES = 1, OF_QUERIES = 2;
shared int shared_exponents[4];
ivec3 exponents = ivec3(LEAST_EXPONENT);

vec4 unscaled(vec4 sums, uvec2 position) {
    return PLANES == 1 ? sums : times_powers_of_two(sums, ivec4(exponents[OF_VALUES]));
}

#include "product/fragment_sums.glsl"

// A score may be 2^SLACK above the largest that is known. In f16 the weights are then lifted to the top
// of its range, so that small ones keep their digits, unless they are multiplied by slopes.
const float LOG2_E = 1.442695041, SLACK = 8, SLACK_OF_SLOPES = 3;
#ifdef MATRIX_F16
#define LIFT (MODE == FORWARD ? 14 - SLACK : MODE == OF_Q ? -SLACK_OF_SLOPES : MODE == OF_V ? 14.0 : 0.0)
#else
#define LIFT 0.0
#endif

const uint PADDING = FRAGMENT_K > FRAGMENT_N ? FRAGMENT_K : FRAGMENT_N;
const uint FIRST_UNITS = (DEPTH + PADDING - 1) / PADDING * PADDING / 8;
const uint SECOND_UNITS = (WIDTH + PADDING - 1) / PADDING * PADDING / 8;
const uint FIRST_STEPS = FIRST_UNITS * 8 / FRAGMENT_K, SECOND_STEPS = SECOND_UNITS * 8 / FRAGMENT_K;
const uint OWN_STEPS = FIRST_STEPS + (HAS_SLOPES ? SECOND_STEPS : 0);

// A line in shared memory is its two vectors for each plane, and a unit that spreads lines over the banks. That holds a
// streamed row's statistics. Behind the stages, each subgroup has room for a fragment of sums.
const uint PLANE_UNITS = FIRST_UNITS + SECOND_UNITS, PITCH = PLANES * PLANE_UNITS + 1, STAGE_UNITS = TILE_K * PITCH;
const uint ROOM_PITCH = FRAGMENT_N / 4 + 1, ROOM_UNITS = FRAGMENT_M * ROOM_PITCH;
const uint WEIGHT_PITCH = FRAGMENT_K > FRAGMENT_N ? FRAGMENT_K + 8 : FRAGMENT_N + 8;
shared narrow shared_weights[BY_LANE ? 8 : SUBGROUPS * FRAGMENT_M * WEIGHT_PITCH];

const uint FIRST_LOADS = (TILE_K * FIRST_UNITS + WORKGROUP - 1) / WORKGROUP;
const uint SECOND_LOADS = (TILE_K * SECOND_UNITS + WORKGROUP - 1) / WORKGROUP;
const uint SCORE_BLOCKS = TILE_K / FRAGMENT_N, WEIGHT_BLOCKS = TILE_K / FRAGMENT_K;
const uint SCORES = BLOCKS_M * SCORE_BLOCKS, OWN_VECTORS = BLOCKS_M * OWN_STEPS, WEIGHTS = BLOCKS_M * WEIGHT_BLOCKS;

uvec4 first_fetched[PLANES * FIRST_LOADS], second_fetched[PLANES * SECOND_LOADS];
vec4 statistics_fetched;
FragmentA own_vectors[PLANES * OWN_VECTORS], weights[PLANES * WEIGHTS];
FragmentC products[(HAS_SLOPES ? 2 : 1) * SCORES];  // the scores, and then the slopes
FragmentC largest[BLOCKS_M], totals[BLOCKS_M], deltas[BLOCKS_M];
FragmentC places;  // the bits of each are row * 256 + column, and PLACE_MARK

const uint PLACE_MARK = 0x4b000000;  // It keeps them from being subnormal.

#define FOR_ELEMENTS(e) [[unroll]] for (int e = 0; e < places.length(); e++)

uint row_at(int e) { return floatBitsToUint(places[e]) >> 8 & 0xff; }
uint column_at(int e) { return floatBitsToUint(places[e]) & 0xff; }

uint own_room() {
    return STAGES * STAGE_UNITS + gl_SubgroupID * ROOM_UNITS;
}

uint own_weights() {
    return gl_SubgroupID * FRAGMENT_M * WEIGHT_PITCH;
}

#define FOR_LANES(i, count) \
    [[unroll]] for (uint turn = 0, i = gl_SubgroupInvocationID; turn * SUBGROUP < (count); turn++, i += SUBGROUP) \
        if ((turn + 1) * SUBGROUP <= (count) || i < (count))

narrow part_of(float weight, uint plane) {
    const float high = uintBitsToFloat(high_parts(vec4(weight)).x);
    precise const float part = PLANES == 1 ? weight : plane == 0 ? high : weight - high;
    return narrow(part);
}

void share_weights(FragmentC of, uint first_column, uint plane) {
    FOR_ELEMENTS(e) shared_weights[own_weights() + row_at(e) * WEIGHT_PITCH + first_column + column_at(e)] = part_of(of[e], plane);
}

FragmentA shared_weights_at(uint first_column) {
    FragmentA fragment;
    coopMatLoad(fragment, shared_weights, own_weights() + first_column, WEIGHT_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    return fragment;
}

void find_places() {
    FOR_LANES(i, FRAGMENT_M * FRAGMENT_N / 4) {
        const uint row = i / (FRAGMENT_N / 4), quad = i % (FRAGMENT_N / 4);
        units[own_room() + row * ROOM_PITCH + quad] = PLACE_MARK + row * 256 + 4 * quad + uvec4(0, 1, 2, 3);
    }
    wait_for_subgroup();
    coopMatLoad(places, units, own_room(), ROOM_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    wait_for_subgroup();
}

// Gives each element the sum of its row, or the largest.
FragmentC over_rows(FragmentC of, bool adds) {
    coopMatStore(of, units, own_room(), ROOM_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    wait_for_subgroup();
    FOR_LANES(row, FRAGMENT_M) {
        const uint start = own_room() + row * ROOM_PITCH;
        vec4 all = uintBitsToFloat(units[start]);
        [[unroll]] for (uint quad = 1; quad < FRAGMENT_N / 4; quad++)
            all = adds ? all + uintBitsToFloat(units[start + quad]) : max(all, uintBitsToFloat(units[start + quad]));
        const float one = adds ? (all.x + all.y) + (all.z + all.w) : max(max(all.x, all.y), max(all.z, all.w));
        [[unroll]] for (uint quad = 0; quad < FRAGMENT_N / 4; quad++) units[start + quad] = uvec4(floatBitsToUint(one));
    }
    wait_for_subgroup();
    coopMatLoad(of, units, own_room(), ROOM_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    wait_for_subgroup();
    return of;
}

// The words of eight elements of f32 are two units.
uvec4 fetch_words(Tile tile, Vectors of, uint line, uint unit, uint which) {
    return PLANES == 1 ? fetch_unit(tile, of, line, 8 * unit) : fetch_quad(tile, of, line, 8 * unit + 4 * which);
}

// Doubling drops the sign, and adding to the exponent makes Inf and NaN the least of all.
uint with_magnitudes(uint most, uvec4 quad) {
    quad = 2 * quad + (1u << 24);
    return max(max(most, max(quad.x, quad.y)), max(quad.z, quad.w));
}

void offer_exponent(uint kind, uint most) {
    const int exponent = exponent_for((max(most, 1u << 24) - (1u << 24)) / 2);
    if (exponent > exponents[kind]) atomicMax(shared_exponents[kind], exponent);
}

uvec4 plane_of(uvec4 first, uvec4 second, uint kind, uint plane) {
    if (PLANES == 1) return first;
    first = split_quad(uintBitsToFloat(first) * power_of_two(-exponents[kind]));
    second = split_quad(uintBitsToFloat(second) * power_of_two(-exponents[kind]));
    return plane == 0 ? uvec4(first.xy, second.xy) : uvec4(first.zw, second.zw);
}

void offer_block() {
    uvec2 most = uvec2(0);
    [[unroll]] for (uint i = 0; i < first_fetched.length(); i++) most.x = with_magnitudes(most.x, first_fetched[i]);
    [[unroll]] for (uint i = 0; i < second_fetched.length(); i++) most.y = with_magnitudes(most.y, second_fetched[i]);
    offer_exponent(OF_KEYS, most.x);
    offer_exponent(OF_VALUES, most.y);
}

void take_exponents() {
    exponents = ivec3(shared_exponents[0], shared_exponents[1], shared_exponents[2]);
    score_scale = times_powers_of_two(vec4(push.scale), ivec4(exponents[OF_QUERIES] + exponents[OF_KEYS])).x;
}

void rescale_sums() {
    const int change = exponents[OF_VALUES] - shared_exponents[OF_VALUES];
    [[dont_flatten]] if (change != 0)
        [[unroll]] for (uint i = 0; i < sums.length(); i++) sums[i] *= power_of_two(max(change, LEAST_EXPONENT));
}

void find_first_exponents(Tile panel) {
    if (gl_LocalInvocationID.x < 3) shared_exponents[gl_LocalInvocationID.x] = LEAST_EXPONENT;
    barrier();
    uint most = 0;
    FOR_LANES(i, PANEL_M * 2 * FIRST_UNITS)
        most = with_magnitudes(most, fetch_quad(panel, vectors_at(panel, false, false, panel.row), i / (2 * FIRST_UNITS), i % (2 * FIRST_UNITS) * 4));
    offer_exponent(OF_QUERIES, most);
    offer_block();
    barrier();
    take_exponents();
}

uvec4 own_unit(Tile panel, uint first, uint index, uint plane) {
    const Vectors of = vectors_at(panel, OWNS_KEYS, false, first);
    const uint line = index / FIRST_UNITS, unit = index % FIRST_UNITS;
    return plane_of(fetch_words(panel, of, line, unit, 0), fetch_words(panel, of, line, unit, 1), OF_QUERIES, plane);
}

// They pass through the stages, before those are used.
void load_own_vectors(Tile panel) {
    const uint length = FIRST_UNITS + (HAS_SLOPES ? SECOND_UNITS : 0), pitch = length | 1;
    const uint start = gl_SubgroupID * FRAGMENT_M * pitch;
    [[unroll]] for (uint block = 0; block < PLANES * BLOCKS_M; block++) {
        const uint first = panel.row + block % BLOCKS_M * FRAGMENT_M;
        FOR_LANES(i, FRAGMENT_M * FIRST_UNITS)
            units[start + i / FIRST_UNITS * pitch + i % FIRST_UNITS] = own_unit(panel, first, i, block / BLOCKS_M);
        if (HAS_SLOPES)
            FOR_LANES(i, FRAGMENT_M * SECOND_UNITS)
                units[start + i / SECOND_UNITS * pitch + FIRST_UNITS + i % SECOND_UNITS] =
                    fetch_unit(panel, vectors_at(panel, OWNS_KEYS, true, first), i / SECOND_UNITS, i % SECOND_UNITS * 8);
        wait_for_subgroup();
        [[unroll]] for (uint step = 0; step < OWN_STEPS; step++)
            coopMatLoad(own_vectors[block * OWN_STEPS + step], units, start + step * FRAGMENT_K / 8, pitch,
                        gl_CooperativeMatrixLayoutRowMajor);
        wait_for_subgroup();
    }
}

void fetch_block(Tile tile, uint block) {
    [[unroll]] for (uint i = 0; i < first_fetched.length(); i++) {
        const uvec2 run = own_run(i / PLANES, FIRST_UNITS);
        first_fetched[i] = fetch_words(tile, vectors_at(tile, !OWNS_KEYS, false, block), run.x, run.y, i % PLANES);
    }
    [[unroll]] for (uint i = 0; i < second_fetched.length(); i++) {
        const uvec2 run = own_run(i / PLANES, SECOND_UNITS);
        second_fetched[i] = fetch_words(tile, vectors_at(tile, !OWNS_KEYS, true, block), run.x, run.y, i % PLANES);
    }
    if (OWNS_KEYS) statistics_fetched = fetch_statistics(tile, block + gl_LocalInvocationID.x % TILE_K);
}

void share_unit(uint start, uint turn, uint units_in_line, uint kind, uvec4 first, uvec4 second) {
    const uvec2 run = own_run(turn, units_in_line);
    [[unroll]] for (uint plane = 0; plane < PLANES; plane++)
        if (has_turn(turn, TILE_K * units_in_line))
            units[start + run.x * PITCH + plane * PLANE_UNITS + run.y] = plane_of(first, second, kind, plane);
}

void share_block(uint stage) {
    [[unroll]] for (uint i = 0; i < FIRST_LOADS; i++)
        share_unit(stage, i, FIRST_UNITS, OF_KEYS, first_fetched[PLANES * i], first_fetched[PLANES * i + PLANES - 1]);
    [[unroll]] for (uint i = 0; i < SECOND_LOADS; i++)
        share_unit(stage + FIRST_UNITS, i, SECOND_UNITS, OF_VALUES, second_fetched[PLANES * i], second_fetched[PLANES * i + PLANES - 1]);
    if (OWNS_KEYS && gl_LocalInvocationID.x < TILE_K)
        units[stage + gl_LocalInvocationID.x * PITCH + PITCH - 1] = floatBitsToUint(statistics_fetched);
}

FragmentC with_product(FragmentC sum, FragmentA a_high, FragmentA a_low, FragmentB b_high, FragmentB b_low) {
    if (PLANES == 1) return coopMatMulAdd(a_high, b_high, sum);
    return with_split_product(sum, a_high, a_low, b_high, b_low);
}

void multiply_vectors(uint stage) {
    [[unroll]] for (uint i = 0; i < products.length(); i++) products[i] = FragmentC(0);
    [[unroll]] for (uint step = 0; step < OWN_STEPS; step++)
        [[unroll]] for (uint j = 0; j < SCORE_BLOCKS; j++) {
            FragmentB streamed[PLANES];
            [[unroll]] for (uint plane = 0; plane < PLANES; plane++)
                coopMatLoad(streamed[plane], units, stage + j * FRAGMENT_N * PITCH + plane * PLANE_UNITS + step * FRAGMENT_K / 8, PITCH,
                            gl_CooperativeMatrixLayoutColumnMajor);
            [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
                const uint at = (step < FIRST_STEPS ? 0 : SCORES) + i * SCORE_BLOCKS + j, own = i * OWN_STEPS + step;
                products[at] = with_product(products[at], own_vectors[own], own_vectors[own + (PLANES - 1) * OWN_VECTORS],
                                            streamed[0], streamed[PLANES - 1]);
            }
        }
}

void take_scores(Tile panel, bool does_count, uint block) {
    [[unroll]] for (uint at = 0; at < SCORES; at++)
        FOR_ELEMENTS(e)
            products[at][e] = score_of(panel, does_count, panel.row + at / SCORE_BLOCKS * FRAGMENT_M + row_at(e),
                                       block + at % SCORE_BLOCKS * FRAGMENT_N + column_at(e), products[at][e]);
}

FragmentC tops_of(uint i) {
    FragmentC tops = products[i * SCORE_BLOCKS];
    [[unroll]] for (uint j = 1; j < SCORE_BLOCKS; j++)
        FOR_ELEMENTS(e) tops[e] = max(tops[e], products[i * SCORE_BLOCKS + j][e]);
    return tops;
}

void renew_largest(uint i) {
    const FragmentC tops = over_rows(tops_of(i), false);
    FOR_ELEMENTS(e) {
        const float top = max(largest[i][e], tops[e]), correction = exp(largest[i][e] - top);
        largest[i][e] = top;
        totals[i][e] *= correction;
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) sums[i * BLOCKS_N + j][e] *= correction;
    }
}

void weigh_running() {
    float excess = 0;
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        const FragmentC tops = tops_of(i);
        FOR_ELEMENTS(e) excess = max(excess, tops[e] - largest[i][e]);
    }
    [[dont_flatten]] if (subgroupAny(excess > (HAS_SLOPES ? SLACK_OF_SLOPES : SLACK) / LOG2_E))
        [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) renew_largest(i);
    [[unroll]] for (uint at = 0; at < SCORES; at++)
        FOR_ELEMENTS(e) {
            precise const float below = products[at][e] - largest[at / SCORE_BLOCKS][e];
            const float weight = exp2(fma(below, LOG2_E, LIFT));
            totals[at / SCORE_BLOCKS][e] += weight;
            products[at][e] = HAS_SLOPES ? weight * (products[products.length() - SCORES + at][e] - deltas[at / SCORE_BLOCKS][e]) : weight;
        }
}

void weigh_by_statistics(uint stage) {
    [[unroll]] for (uint j = 0; j < SCORE_BLOCKS; j++)
        FOR_ELEMENTS(e) {
            const vec4 statistics = uintBitsToFloat(units[stage + (j * FRAGMENT_N + column_at(e)) * PITCH + PITCH - 1]);
            [[unroll]] for (uint at = j; at < SCORES; at += SCORE_BLOCKS)
                products[at][e] = probability(products[at][e], statistics) *
                                  (HAS_SLOPES ? products[products.length() - SCORES + at][e] - statistics.z : exp2(LIFT));
        }
}

void convert_by_lane() {
    [[unroll]] for (uint at = 0; at < weights.length(); at++) {
        weights[at] = FragmentA(narrow(0));
        FOR_ELEMENTS(e) weights[at][e] = part_of(products[at % WEIGHTS % SCORES][e], at / WEIGHTS);
    }
}

void convert_through_memory() {
    [[unroll]] for (uint first = 0; first < PLANES * BLOCKS_M * TILE_K; first += PADDING) {
        wait_for_subgroup();
        [[unroll]] for (uint column = 0; column < PADDING; column += FRAGMENT_N)
            share_weights(products[(first + column) / FRAGMENT_N % SCORES], column, first / (BLOCKS_M * TILE_K));
        wait_for_subgroup();
        [[unroll]] for (uint column = 0; column < PADDING; column += FRAGMENT_K)
            weights[(first + column) / FRAGMENT_K] = shared_weights_at(column);
    }
}

// Matrix units cut their sums short. So with two planes a block starts from zero, and is then added in f32.
void add_summands(uint stage) {
    FragmentC added[BLOCKS_M * BLOCKS_N];
    [[unroll]] for (uint i = 0; i < added.length(); i++) added[i] = PLANES == 1 ? sums[i] : FragmentC(0);
    [[unroll]] for (uint step = 0; step < WEIGHT_BLOCKS; step++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) {
            const uint place = stage + step * FRAGMENT_K * PITCH + (SUMS_SECOND ? FIRST_UNITS : 0) + j * FRAGMENT_N / 8;
            FragmentB summands[PLANES];
            [[unroll]] for (uint plane = 0; plane < PLANES; plane++)
                coopMatLoad(summands[plane], units, place + plane * PLANE_UNITS, PITCH, gl_CooperativeMatrixLayoutRowMajor);
            [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
                const uint at = i * BLOCKS_N + j, own = i * WEIGHT_BLOCKS + step;
                added[at] = with_product(added[at], weights[own], weights[own + (PLANES - 1) * WEIGHTS], summands[0], summands[PLANES - 1]);
            }
        }
    [[unroll]] for (uint i = 0; i < added.length(); i++) sums[i] = PLANES == 1 ? added[i] : sums[i] + added[i];
}

void take_block(Tile panel, uint block, uint stage) {
    multiply_vectors(stage);
    [[dont_flatten]] if (all_count(panel, panel.row, PANEL_M, block)) take_scores(panel, true, block);
    else take_scores(panel, false, block);
    if (OWNS_KEYS) weigh_by_statistics(stage);
    else weigh_running();
    if (BY_LANE) convert_by_lane();
    else convert_through_memory();
    add_summands(stage);
}

void finish_rows(Tile panel) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        const FragmentC total = OWNS_KEYS ? totals[i] : over_rows(totals[i], true);
        FOR_ELEMENTS(e) {
            if (!OWNS_KEYS && column_at(e) == 0)
                store_statistics(panel, panel.row + i * FRAGMENT_M + row_at(e), largest[i][e], total[e] * exp2(-LIFT));
            const float factor = OWNS_KEYS || SPLITS_KEYS ? exp2(-LIFT) : normalizer(total[e]);
            [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
                sums[i * BLOCKS_N + j][e] = !SPLITS_KEYS && is_zeroed(total[e]) ? 0 : sums[i * BLOCKS_N + j][e] * factor;
        }
    }
}

void main() {
    const Tile tile = locate(group_index()), panel = own_panel(tile);
    fetch_block(tile, tile.first);
    score_scale = push.scale;
    if (PLANES == 2) find_first_exponents(panel);
    load_own_vectors(panel);
    barrier();
    share_block(0);
    find_places();
    clear_sums();
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        largest[i] = FragmentC(LOWEST);
        totals[i] = deltas[i] = FragmentC(0);
        if (MODE == OF_Q) FOR_ELEMENTS(e) deltas[i][e] = fetch_statistics(panel, panel.row + i * FRAGMENT_M + row_at(e)).z;
    }
    barrier();

    uint stage = 0;
    [[dont_unroll]] for (uint block = tile.first; block < tile.end; block += TILE_K) {
        fetch_block(tile, block + TILE_K);
        if (!IS_CAUSAL || !none_counts(panel, panel.row, PANEL_M, block)) take_block(panel, block, stage);
        if (PLANES == 2) offer_block();
        if (STAGES == 2) stage = STAGE_UNITS - stage;
        else barrier();
        if (PLANES == 2) rescale_sums();
        if (PLANES == 2) take_exponents();
        share_block(stage);
        barrier();
    }
    finish_rows(panel);
    barrier();
    if (ROLLED || HAS_OUTPUT_HOOK) store_fragments_rolled(panel);
    else store_fragments(panel);
}
