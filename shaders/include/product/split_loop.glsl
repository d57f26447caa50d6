// The product of one tile of f32 on matrix units, as a shader's main function.
//
// One operand, the weights, comes from split_lines.comp. The other is live: it is split on its way into
// shared memory. Each of its lines is scaled by its largest element so far, and when that grows, the sums
// are scaled down to match. So no pass has to find the largest first.
//
// The shader declares LIVE_IS_A and LIVE_RUNS_ALONG_K, and includes split_lines.glsl. It then says how a
// tile is located, where its lines lie, how a quad of a live one is fetched, and where sums belong.
layout(constant_id = 28) const uint STAGES = 1;
layout(constant_id = 31) const bool ROLLED = false;

const uint SUBGROUPS_K = 1;

// A line of a slice has both parts, and a unit that spreads lines over the banks.
const uint LINE_UNITS = TILE_K / 4, PITCH = LINE_UNITS + 1, STAGE_UNITS = (TILE_M + TILE_N) * PITCH;
const uint WEIGHT_LOADS = (WEIGHT_LINES * LINE_UNITS + WORKGROUP - 1) / WORKGROUP;

// For each stage, the factor by which its slice scales the sums.
shared float corrections[STAGES * LIVE_LINES];

uvec4 live_fetched[LIVE_TURNS * OWN_UNITS * 2], live_halves[LIVE_TURNS * OWN_UNITS * 2], weights_fetched[WEIGHT_LOADS];
int exponents[LIVE_TURNS];
float own_corrections[LIVE_TURNS];
SplitLines weights;
uvec2 panel_in_tile;

int weight_exponent(uint line) {
    return int(load_word(weights.exponents, int(min(line, weights.last))));
}

vec4 unscaled(vec4 sums, uvec2 position) {
    return sums;
}

#include "product/fragment_sums.glsl"

bool weights_are_finite() {
    bool is_finite = true;
    [[unroll]] for (uint first = 0; first < WEIGHT_LINES; first += SUBGROUP)
        is_finite = weight_exponent(first + gl_SubgroupInvocationID) != NOT_FINITE && is_finite;
    return subgroupAll(is_finite);
}

uint own_k(uint unit) {
    return 8 * (unit * SHARERS + invocation_index() % SHARERS);
}

uvec4 own_live_quad(Tile tile, uint slice_start, uint i) {
    return fetch_live(tile, i / 2 / OWN_UNITS, slice_start, k_of_quad(own_k(i / 2 % OWN_UNITS), i % 2));
}

void fetch_live_slice(Tile tile, uint slice_start) {
    [[unroll]] for (uint i = 0; i < 2 * LIVE_TURNS * OWN_UNITS; i++) live_fetched[i] = own_live_quad(tile, slice_start, i);
}

void fetch_weights(Tile tile, uint slice_start) {
    const uvec2 slice = word_address(weights.first, int(slice_start));
    [[unroll]] for (uint i = 0; i < WEIGHT_LOADS; i++) {
        const uvec2 run = own_run(i, LINE_UNITS);
        const bool exists = WHOLE_SLICES || slice_start + run.y / 4 * 16 < tile.depth;
        weights_fetched[i] = exists ? WordQuads(slice).quads[min(run.x, weights.last) * weights.units + run.y] : uvec4(0);
    }
}

void split_line(uint turn) {
    float largest = 0;
    [[unroll]] for (uint i = 0; i < 8 * OWN_UNITS; i++)
        largest = max(largest, abs(uintBitsToFloat(live_fetched[turn * 2 * OWN_UNITS + i / 4][i % 4])));
    int exponent = max(exponent_for(floatBitsToUint(largest)), exponents[turn]);
    [[unroll]] for (uint apart = 1; apart < SHARERS; apart *= 2) exponent = max(exponent, subgroupShuffleXor(exponent, apart));
    own_corrections[turn] = power_of_two(max(exponents[turn] - exponent, LEAST_EXPONENT));
    exponents[turn] = exponent;
    [[unroll]] for (uint i = 0; i < 2 * OWN_UNITS; i++)
        live_halves[turn * 2 * OWN_UNITS + i] = split_quad(uintBitsToFloat(live_fetched[turn * 2 * OWN_UNITS + i]) * power_of_two(-exponent));
}

// Where Inf may be met, the slice is fetched and split again.
void mend_slice(Tile tile, uint slice_start, bool weights_have_inf) {
    bool takes_care = weights_have_inf;
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) takes_care = exponents[turn] == NOT_FINITE || takes_care;
    [[dont_flatten]] if (takes_care)
        [[unroll]] for (uint i = 0; i < 2 * LIVE_TURNS * OWN_UNITS; i++)
            live_halves[i] = split_with_care(own_live_quad(tile, slice_start, i), power_of_two(-exponents[i / 2 / OWN_UNITS]));
}

bool has_live_line(uint turn) {
    return (turn + 1) * (WORKGROUP / SHARERS) <= LIVE_LINES || live_line(turn) < LIVE_LINES;
}

void share_slice(uint stage) {
    const uint live = stage * STAGE_UNITS + (LIVE_IS_A ? 0 : TILE_M * PITCH), others = stage * STAGE_UNITS + (LIVE_IS_A ? TILE_M * PITCH : 0);
    [[unroll]] for (uint i = 0; i < LIVE_TURNS * OWN_UNITS; i++) {
        const uint place = live + live_line(i / OWN_UNITS) * PITCH + unit_of_high(own_k(i % OWN_UNITS));
        if (!has_live_line(i / OWN_UNITS)) continue;
        units[place] = uvec4(live_halves[2 * i].xy, live_halves[2 * i + 1].xy);
        units[place + TO_LOW] = uvec4(live_halves[2 * i].zw, live_halves[2 * i + 1].zw);
    }
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++)
        if (has_live_line(turn) && own_k(0) == 0) corrections[stage * LIVE_LINES + live_line(turn)] = own_corrections[turn];
    [[unroll]] for (uint i = 0; i < WEIGHT_LOADS; i++) {
        const uvec2 run = own_run(i, LINE_UNITS);
        if (has_turn(i, WEIGHT_LINES * LINE_UNITS)) units[others + run.x * PITCH + run.y] = weights_fetched[i];
    }
}

// A stride of 0 gives each element the factor of its line.
FragmentC correction_of(uint stage, uint i, uint j) {
    FragmentC factors;
    if (LIVE_IS_A)
        coopMatLoad(factors, corrections, stage * LIVE_LINES + panel_in_tile.x + i * FRAGMENT_M, 0, gl_CooperativeMatrixLayoutColumnMajor);
    else coopMatLoad(factors, corrections, stage * LIVE_LINES + panel_in_tile.y + j * FRAGMENT_N, 0, gl_CooperativeMatrixLayoutRowMajor);
    return factors;
}

// A slice's products start from zero and are then added in f32, since matrix units cut their sums short
// instead of rounding them.
FragmentC products[BLOCKS_M * BLOCKS_N];

void multiply_step(uint stage, uint k) {
    const uint a = stage * STAGE_UNITS + panel_in_tile.x * PITCH + unit_of_high(k);
    const uint b = stage * STAGE_UNITS + (TILE_M + panel_in_tile.y) * PITCH + unit_of_high(k);
    FragmentB right[2 * BLOCKS_N];
    [[unroll]] for (uint j = 0; j < 2 * BLOCKS_N; j++)
        coopMatLoad(right[j], units, b + j / 2 * FRAGMENT_N * PITCH + j % 2 * TO_LOW, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        FragmentA high, low;
        coopMatLoad(high, units, a + i * FRAGMENT_M * PITCH, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(low, units, a + i * FRAGMENT_M * PITCH + TO_LOW, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) {
            if (k == 0) products[i * BLOCKS_N + j] = FragmentC(0);
            products[i * BLOCKS_N + j] = with_split_product(products[i * BLOCKS_N + j], high, low, right[2 * j], right[2 * j + 1]);
        }
    }
}

void add_products(uint stage) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M * BLOCKS_N; i++) {
        const FragmentC factors = correction_of(stage, i / BLOCKS_N, i % BLOCKS_N);
        [[unroll]] for (int e = 0; e < factors.length(); e++) sums[i][e] = fma(sums[i][e], factors[e], products[i][e]);
    }
}

// The rows and then the columns, each with two factors of about the root of its scale.
void share_scale(uint line, int exponent) {
    units[line / 4][line % 4] = floatBitsToUint(power_of_two(exponent >> 1));
    units[(TILE_M + TILE_N + line) / 4][line % 4] = floatBitsToUint(power_of_two(exponent - (exponent >> 1)));
}

// A row's root times a column's is always a normal number, and the sums overflow only if the result does.
// Of weights with an Inf, a stretch of k that lacks it has sums that mean nothing, and must stay finite.
void unscale_sums() {
    barrier();
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++)
        if (has_live_line(turn) && own_k(0) == 0) share_scale((LIVE_IS_A ? 0 : TILE_M) + live_line(turn), exponents[turn]);
    [[unroll]] for (uint turn = 0; turn * WORKGROUP < WEIGHT_LINES; turn++) {
        const uint line = turn * WORKGROUP + gl_LocalInvocationID.x;
        if (line >= WEIGHT_LINES) continue;
        const int exponent = weight_exponent(line);
        share_scale((LIVE_IS_A ? TILE_M : 0) + line, exponent == NOT_FINITE ? LEAST_EXPONENT : exponent);
    }
    barrier();
    [[unroll]] for (uint first = 0; first <= TILE_M + TILE_N; first += TILE_M + TILE_N)
        [[unroll]] for (uint i = 0; i < BLOCKS_M * BLOCKS_N; i++) {
            FragmentC of_rows, of_columns;
            coopMatLoad(of_rows, units, (first + panel_in_tile.x + i / BLOCKS_N * FRAGMENT_M) / 4, 0, gl_CooperativeMatrixLayoutColumnMajor);
            coopMatLoad(of_columns, units, (first + TILE_M + panel_in_tile.y + i % BLOCKS_N * FRAGMENT_N) / 4, 0, gl_CooperativeMatrixLayoutRowMajor);
            precise const FragmentC scaled = sums[i] * (of_rows * of_columns);
            sums[i] = scaled;
        }
    barrier();
}

// A slice is split while the one before is multiplied, and is fetched one slice earlier still. Behind their
// branches, no compiler moves the loads down to where they are needed.
void main() {
    const Tile tile = locate(group_index()), panel = own_panel(tile);
    panel_in_tile = uvec2(panel.row - tile.row, panel.column - tile.column);
    weights = aim_at(tile);
    fetch_live_slice(tile, 0);
    fetch_weights(tile, 0);
    const bool weights_have_inf = !weights_are_finite();
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) exponents[turn] = LEAST_EXPONENT;
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) split_line(turn);
    if (TILE_K < tile.depth) fetch_live_slice(tile, TILE_K);
    clear_sums();

    uint stage = 0, next_slice = 0;
    [[dont_unroll]] do {
        mend_slice(tile, next_slice, weights_have_inf);
        if (STAGES == 2) stage = 1 - stage;
        else barrier();
        share_slice(stage);
        barrier();
        next_slice += TILE_K;
        [[dont_flatten]] if (next_slice < tile.depth) fetch_weights(tile, next_slice);
        [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) split_line(turn);
        multiply_step(stage, 0);
        [[dont_flatten]] if (next_slice + TILE_K < tile.depth) fetch_live_slice(tile, next_slice + TILE_K);
        [[unroll]] for (uint k = FRAGMENT_K; k < TILE_K; k += FRAGMENT_K) multiply_step(stage, k);
        add_products(stage);
    } while (next_slice < tile.depth);

    unscale_sums();
    if (ROLLED || HAS_OUTPUT_HOOK) store_fragments_rolled(panel);
    else store_fragments(panel);
}
