// Matmul on matrix units, from operands that matmul_pack.comp has packed.
//
// Each subgroup loads its fragments straight from global memory, and the main loop has neither
// shared memory nor barriers: subgroups share panels through the cache. No load is under way from
// one slice to the next: NVIDIA's compiler would copy its registers there, and so wait for it.
//
//   TILE_K    up to 16 steps
//   PREFETCH  steps that are in registers or on their way
//   ROLLED    the sums are stored in a loop
//
// Split f32 takes three products for each step. They start from zero and are then added in f32,
// since matrix units cut their sums short instead of rounding them.
//
// Builds: f16 bf16
#version 450
#include "panels.glsl"

layout(constant_id = 31) const bool ROLLED = false;

const uint SUBGROUPS_K = 1;

uvec2 a_panel, b_panel;
uvec2 a_slice, b_slice;  

vec4 unscaled(vec4 sums, uvec2 position) {
    if (PLANES == 1) return sums;
    return times_powers_of_two(sums, int(load_word(a_panel, int(position.x))) +
                                         ivec4(load_words(b_panel, int(position.y), WIDE_C ? 4 : 1)));
}

#include "product/fragment_sums.glsl"

layout(constant_id = 30) const uint PREFETCH = 1;

const uint STEPS = TILE_K / FRAGMENT_K;
const uint A_COUNT = BLOCKS_M * PLANES, B_COUNT = BLOCKS_N * PLANES;
const uint A_STEP_WORDS = 4 * A_COUNT * A_UNITS, B_STEP_WORDS = 4 * B_COUNT * B_UNITS;

uvec4 a_units[PREFETCH * A_COUNT], b_units[PREFETCH * B_COUNT];
FragmentA a[PREFETCH * A_COUNT];
FragmentB b[PREFETCH * B_COUNT];

void fetch_step(uint step) {
    if (step >= STEPS) return;
    [[unroll]] for (uint i = 0; i < A_COUNT; i++) {
        const uint from = (step * A_COUNT + i) * A_UNITS, to = step % PREFETCH * A_COUNT + i;
        if (goes_by_lane()) a_units[to] = Step(a_slice).units[from];
        else coopMatLoad(a[to], Step(a_slice).units, from, FRAGMENT_K / 8,
                         gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint j = 0; j < B_COUNT; j++) {
        const uint from = (step * B_COUNT + j) * B_UNITS, to = step % PREFETCH * B_COUNT + j;
        if (goes_by_lane()) b_units[to] = Step(b_slice).units[from];
        else coopMatLoad(b[to], Step(b_slice).units, from, FRAGMENT_N / 8,
                         gl_CooperativeMatrixLayoutRowMajor);
    }
}

narrow element_of(uvec4 unit, uint element, bool is_b) {
    return narrow_from_bits(unpack16(unit[word_of_element(element, is_b)])[element % 2]);
}

FragmentA fragment_a(uint index) {
    if (!goes_by_lane()) return a[index];
    FragmentA fragment = FragmentA(narrow(0));
    [[unroll]] for (uint i = 0; i < 8; i++) fragment[i] = element_of(a_units[index], i, false);
    return fragment;
}

FragmentB fragment_b(uint index) {
    if (!goes_by_lane()) return b[index];
    FragmentB fragment = FragmentB(narrow(0));
    [[unroll]] for (uint i = 0; i < 8; i++) fragment[i] = element_of(b_units[index], i, true);
    return fragment;
}

void multiply_step(uint slot) {
    FragmentB right[B_COUNT];
    [[unroll]] for (uint j = 0; j < B_COUNT; j++) right[j] = fragment_b(slot * B_COUNT + j);
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        const FragmentA high = fragment_a(slot * A_COUNT + i * PLANES);
        const FragmentA low = fragment_a(slot * A_COUNT + i * PLANES + PLANES - 1);
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) {
            if (PLANES == 1) {
                sums[i * BLOCKS_N + j] = coopMatMulAdd(high, right[j], sums[i * BLOCKS_N + j]);
            } else {
                FragmentC product = coopMatMulAdd(low, right[j * PLANES], FragmentC(0));
                product = coopMatMulAdd(high, right[j * PLANES + PLANES - 1], product);
                sums[i * BLOCKS_N + j] += coopMatMulAdd(high, right[j * PLANES], product);
            }
        }
    }
}

// The barrier keeps compilers from moving the loads down to where they are needed.
void take_step(uint step) {
    if (step >= STEPS) return;
    wait_for_subgroup();
    multiply_step(step % PREFETCH);
    fetch_step(step + PREFETCH);
}

// Steps are written out, since NVIDIA's driver unrolls no loop around them.
void take_four_steps(uint first) {
    take_step(first);
    take_step(first + 1);
    take_step(first + 2);
    take_step(first + 3);
}

void main() {
    if (gate_is_shut()) return;
    const Tile panel = own_panel(locate(group_index()));
    // A subgroup past the edge may not leave before the barriers. It repeats the last panel.
    const int down = int(min(panel.row, push.m - 1) / PANEL_M);
    const int across = int(min(panel.column, push.n - 1) / PANEL_N);
    a_panel = half_address(push.a, panel.a + down * push.a_strides.leading);
    b_panel = half_address(push.b, panel.b + across * push.b_strides.leading);
    const uint first_step = HEADER_STEPS + panel.first_k / FRAGMENT_K;
    const uint lane = goes_by_lane() ? gl_SubgroupInvocationID : 0;
    a_slice = word_address(a_panel, int(first_step * A_STEP_WORDS + 4 * lane));
    b_slice = word_address(b_panel, int(first_step * B_STEP_WORDS + 4 * lane));

    clear_sums();
    uint k = 0;
    [[dont_unroll]] do {
        [[unroll]] for (uint step = 0; step < PREFETCH; step++) fetch_step(step);
        take_four_steps(0);
        take_four_steps(4);
        take_four_steps(8);
        take_four_steps(12);
        a_slice = word_address(a_slice, int(STEPS * A_STEP_WORDS));
        b_slice = word_address(b_slice, int(STEPS * B_STEP_WORDS));
        k += TILE_K;
    } while (k < panel.depth);
    if (ROLLED || HAS_OUTPUT_HOOK) store_fragments_rolled(panel);
    else store_fragments(panel);
}
