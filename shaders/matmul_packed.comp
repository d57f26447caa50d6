// Matmul on matrix units, from operands that matmul_pack.comp has packed.
//
// Each subgroup loads its fragments straight from global memory, and the main loop has neither
// shared memory nor barriers: subgroups share panels through the cache. A slice is the steps that
// are in registers or on their way. The host leaves room to load one slice past the end.
//
// Split f32 takes three products for each step. They start from zero and are then added in f32,
// since matrix units cut their sums short instead of rounding them.
//
// Builds: f16 bf16
#version 450
#include "panels.glsl"

uvec2 a_panel, b_panel;

// Two factors that lean the same way reach any exponent, and overflow only if the result does.
vec4 unscaled(vec4 sums, uvec2 position) {
    if (PLANES == 1) return sums;
    const ivec4 exponents = int(load_word(a_panel, int(position.x))) +
                            ivec4(load_words(b_panel, int(position.y), WIDE_C ? 4 : 1));
    precise vec4 result = sums;
    [[unroll]] for (uint i = 0; i < 4; i++)
        result[i] = result[i] * power_of_two(exponents[i] / 2) * power_of_two(exponents[i] - exponents[i] / 2);
    return result;
}

#include "fragment_sums.glsl"

const uint STEPS = TILE_K / FRAGMENT_K;
const uint A_COUNT = BLOCKS_M * PLANES, B_COUNT = BLOCKS_N * PLANES;
const uint A_STEP_WORDS = 4 * A_COUNT * A_UNITS, B_STEP_WORDS = 4 * B_COUNT * B_UNITS;

uvec4 a_units[STEPS * A_COUNT], b_units[STEPS * B_COUNT];
FragmentA a[STEPS * A_COUNT];
FragmentB b[STEPS * B_COUNT];

void fetch_step(uint step, Step a_slice, Step b_slice) {
    [[unroll]] for (uint i = step * A_COUNT; i < (step + 1) * A_COUNT; i++) {
        if (goes_by_lane()) a_units[i] = a_slice.units[i * A_UNITS];
        else coopMatLoad(a[i], a_slice.units, i * A_UNITS, FRAGMENT_K / 8, gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint j = step * B_COUNT; j < (step + 1) * B_COUNT; j++) {
        if (goes_by_lane()) b_units[j] = b_slice.units[j * B_UNITS];
        else coopMatLoad(b[j], b_slice.units, j * B_UNITS, FRAGMENT_N / 8, gl_CooperativeMatrixLayoutRowMajor);
    }
}

narrow element_of(uvec4 unit, uint index) {
    return narrow_from_bits(unpack16(unit[index / 2])[index % 2]);
}

void multiply_step(uint step) {
    [[unroll]] for (uint element = 0; element < 8; element++) {
        [[unroll]] for (uint i = step * A_COUNT; i < (step + 1) * A_COUNT; i++)
            if (goes_by_lane()) a[i][element] = element_of(a_units[i], element);
        [[unroll]] for (uint j = step * B_COUNT; j < (step + 1) * B_COUNT; j++)
            if (goes_by_lane()) b[j][element] = element_of(b_units[j], element);
    }
    [[unroll]] for (uint block = 0; block < BLOCKS_M * BLOCKS_N; block++) {
        const uint i = step * A_COUNT + block / BLOCKS_N * PLANES, j = step * B_COUNT + block % BLOCKS_N * PLANES;
        if (PLANES == 1) {
            sums[block] = coopMatMulAdd(a[i], b[j], sums[block]);
        } else {
            FragmentC product = coopMatMulAdd(a[i + PLANES - 1], b[j], FragmentC(0));
            product = coopMatMulAdd(a[i], b[j + PLANES - 1], product);
            sums[block] += coopMatMulAdd(a[i], b[j], product);
        }
    }
}

void main() {
    if (group_index() >= push.groups || gate_is_shut()) return;
    const Tile panel = own_panel(locate(group_index()));
    // A subgroup past the edge has nothing to do, but may not leave before the barriers.
    const uint depth = panel.row < push.m && panel.column < push.n ? panel.depth : 0;
    a_panel = half_address(push.a, panel.a + int(min(panel.row, push.m - 1) / PANEL_M) * push.a_strides.leading);
    b_panel = half_address(push.b, panel.b + int(min(panel.column, push.n - 1) / PANEL_N) * push.b_strides.leading);
    const uint first_step = HEADER_STEPS + panel.first_k / FRAGMENT_K;
    const uint own_word = goes_by_lane() ? 4 * gl_SubgroupInvocationID : 0;
    uvec2 a_slice = word_address(a_panel, int(first_step * A_STEP_WORDS + own_word));
    uvec2 b_slice = word_address(b_panel, int(first_step * B_STEP_WORDS + own_word));

    [[unroll]] for (uint step = 0; step < STEPS; step++) fetch_step(step, Step(a_slice), Step(b_slice));
    clear_sums();
    [[dont_unroll]] for (uint k = 0; k < depth; k += TILE_K) {
        a_slice = word_address(a_slice, int(STEPS * A_STEP_WORDS));
        b_slice = word_address(b_slice, int(STEPS * B_STEP_WORDS));
        [[unroll]] for (uint step = 0; step < STEPS; step++) {
            multiply_step(step);
            fetch_step(step, Step(a_slice), Step(b_slice));
        }
    }
    store_fragments(panel);
}
