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

// For each stage, the factor by which its slice scales the sums. At the end, the exponents.
shared float corrections[STAGES * LIVE_LINES];

uvec4 live_fetched[LIVE_TURNS * OWN_UNITS * 2], weights_fetched[WEIGHT_LOADS];
int exponents[LIVE_TURNS];
float own_corrections[LIVE_TURNS];
SplitLines weights;
uvec2 panel_in_tile;

int weight_exponent(uint line) {
    return int(load_word(weights.exponents, int(min(line, weights.last))));
}

vec4 unscaled(vec4 sums, uvec2 position) {
    ivec4 both = ivec4(0);
    [[unroll]] for (uint i = 0; i < (WIDE_C ? 4 : 1); i++) {
        const uvec2 at = panel_in_tile + position + uvec2(0, i);
        both[i] = int(corrections[LIVE_IS_A ? at.x : at.y]) + weight_exponent(LIVE_IS_A ? at.y : at.x);
    }
    return times_powers_of_two(sums, both);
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

void fetch_slice(Tile tile, uint slice_start) {
    if (slice_start > 0 && slice_start >= tile.depth) return;
    [[unroll]] for (uint i = 0; i < 2 * LIVE_TURNS * OWN_UNITS; i++)
        live_fetched[i] = fetch_live(tile, i / 2 / OWN_UNITS, slice_start, own_k(i / 2 % OWN_UNITS) + i % 2 * 4);
    [[unroll]] for (uint i = 0; i < WEIGHT_LOADS; i++) {
        const uvec2 run = own_run(i, LINE_UNITS);
        const uint unit = min(run.x, weights.last) * weights.units + slice_start / 4 + run.y;
        const bool exists = WHOLE_SLICES || slice_start + run.y / 4 * 16 < tile.depth;
        weights_fetched[i] = exists ? WordQuads(weights.first).quads[unit] : uvec4(0);
    }
}

void split_line(uint turn, bool takes_care) {
    const uint first = turn * 2 * OWN_UNITS;
    float largest = 0;
    [[unroll]] for (uint i = 0; i < 8 * OWN_UNITS; i++) largest = max(largest, abs(uintBitsToFloat(live_fetched[first + i / 4][i % 4])));
    int exponent = max(exponent_for(floatBitsToUint(largest)), exponents[turn]);
    [[unroll]] for (uint apart = 1; apart < SHARERS; apart *= 2) exponent = max(exponent, subgroupShuffleXor(exponent, apart));
    own_corrections[turn] = power_of_two(max(exponents[turn] - exponent, LEAST_EXPONENT));
    exponents[turn] = exponent;
    const float scale = power_of_two(-exponent);
    [[dont_flatten]] if (takes_care || exponent == NOT_FINITE)
        [[unroll]] for (uint i = first; i < first + 2 * OWN_UNITS; i++) live_fetched[i] = split_with_care(live_fetched[i], scale);
    else
        [[unroll]] for (uint i = first; i < first + 2 * OWN_UNITS; i++) live_fetched[i] = split_quad(uintBitsToFloat(live_fetched[i]) * scale);
}

bool has_live_line(uint turn) {
    return (turn + 1) * (WORKGROUP / SHARERS) <= LIVE_LINES || live_line(turn) < LIVE_LINES;
}

void share_slice(uint stage) {
    const uint live = stage * STAGE_UNITS + (LIVE_IS_A ? 0 : TILE_M * PITCH), others = stage * STAGE_UNITS + (LIVE_IS_A ? TILE_M * PITCH : 0);
    [[unroll]] for (uint i = 0; i < LIVE_TURNS * OWN_UNITS; i++) {
        const uint place = live + live_line(i / OWN_UNITS) * PITCH + unit_of_high(own_k(i % OWN_UNITS));
        if (!has_live_line(i / OWN_UNITS)) continue;
        units[place] = uvec4(live_fetched[2 * i].xy, live_fetched[2 * i + 1].xy);
        units[place + TO_LOW] = uvec4(live_fetched[2 * i].zw, live_fetched[2 * i + 1].zw);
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

// The products start from zero and are then added in f32, since matrix units cut their sums short instead
// of rounding them.
void multiply_step(uint stage, uint k) {
    const uint a = stage * STAGE_UNITS + panel_in_tile.x * PITCH + unit_of_high(k);
    const uint b = stage * STAGE_UNITS + (TILE_M + panel_in_tile.y) * PITCH + unit_of_high(k);
    FragmentC zeros = FragmentC(0);
    FragmentB right[2 * BLOCKS_N];
    [[unroll]] for (uint j = 0; j < 2 * BLOCKS_N; j++)
        coopMatLoad(right[j], units, b + j / 2 * FRAGMENT_N * PITCH + j % 2 * TO_LOW, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        FragmentA high, low;
        coopMatLoad(high, units, a + i * FRAGMENT_M * PITCH, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(low, units, a + i * FRAGMENT_M * PITCH + TO_LOW, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) {
            const FragmentC product = with_split_product(zeros, high, low, right[2 * j], right[2 * j + 1]);
            if (k == 0) sums[i * BLOCKS_N + j] = sums[i * BLOCKS_N + j] * correction_of(stage, i, j) + product;
            else sums[i * BLOCKS_N + j] += product;
        }
    }
}

void main() {
    const Tile tile = locate(group_index()), panel = own_panel(tile);
    panel_in_tile = uvec2(panel.row - tile.row, panel.column - tile.column);
    weights = aim_at(tile);
    fetch_slice(tile, 0);
    const bool takes_care = !weights_are_finite();
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) exponents[turn] = LEAST_EXPONENT;
    clear_sums();

    uint stage = 0, next_slice = 0;
    [[dont_unroll]] do {
        [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) split_line(turn, takes_care);
        if (STAGES == 2) stage = 1 - stage;
        else barrier();
        share_slice(stage);
        barrier();
        next_slice += TILE_K;
        fetch_slice(tile, next_slice);
        [[unroll]] for (uint k = 0; k < TILE_K; k += FRAGMENT_K) multiply_step(stage, k);
    } while (next_slice < tile.depth);

    barrier();
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++)
        if (has_live_line(turn) && own_k(0) == 0) corrections[live_line(turn)] = float(exponents[turn]);
    barrier();
    if (ROLLED || HAS_OUTPUT_HOOK) store_fragments_rolled(panel);
    else store_fragments(panel);
}
