// Matmul on matrix units, with slices of a and b staged in shared memory.
//
// Slices travel from global memory to registers, from there to shared memory, and from there into
// fragments, each step while the fragments before are multiplied.
//
//   STAGES       slices held in shared memory: with 2, a slice costs one barrier and not two
//   PREFETCH     slices on their way from global memory: 1 or 2
//   SUBGROUPS_K  subgroups that share a panel, each with a part of every slice
//
// Builds: f16 bf16
#version 450
#include "fragments.glsl"

layout(constant_id = 29) const uint STAGES = 1;
layout(constant_id = 30) const uint PREFETCH = 1;
layout(constant_id = 31) const uint SUBGROUPS_K = 1;

vec4 unscaled(vec4 sums, uvec2 position) {
    return sums;
}

#include "fragment_sums.glsl"

const uint A_LOADS = (TILE_M * TILE_K / 8 + WORKGROUP - 1) / WORKGROUP;
const uint B_LOADS = (TILE_N * TILE_K / 8 + WORKGROUP - 1) / WORKGROUP;

uvec4 a_fetched[PREFETCH * A_LOADS], b_fetched[PREFETCH * B_LOADS];
FragmentA a_now[BLOCKS_M], a_next[BLOCKS_M];
FragmentB b_now[BLOCKS_N], b_next[BLOCKS_N];

uvec4 fetch_own_unit(Source source, uint load, uint slice_start) {
    const Unit unit = own_unit(source, load);
    return fetch_unit(source, unit.across, slice_start + unit.k, 8);
}

void fetch_slice(Source a, Source b, uint slot, uint slice_start) {
    if (slice_start > 0 && slice_start >= a.depth) return;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        a_fetched[slot * A_LOADS + i] = fetch_own_unit(a, i, slice_start);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        b_fetched[slot * B_LOADS + i] = fetch_own_unit(b, i, slice_start);
}

void share_unit(Source source, uint load, uint start, uvec4 fetched) {
    const Unit unit = own_unit(source, load);
    if (unit.exists) units[start + unit.place] = fetched;
}

void share_slice(Source a, Source b, uint slot, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        share_unit(a, i, stage_start, a_fetched[slot * A_LOADS + i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        share_unit(b, i, stage_start + slice_units(a), b_fetched[slot * B_LOADS + i]);
}

// `own` is where this subgroup's lines start within a stage: (of a, of b).
void load_next(Source a, Source b, uvec2 own, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_next[i] = shared_a(a, own.x, i * FRAGMENT_M, k);
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_next[j] = shared_b(b, own.y, j * FRAGMENT_N, k);
}

void take_next() {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) a_now[i] = a_next[i];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) b_now[j] = b_next[j];
}

void multiply_now() {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            sums[i * BLOCKS_N + j] = coopMatMulAdd(a_now[i], b_now[j], sums[i * BLOCKS_N + j]);
}

uint stage_start = 0;

// `slot` is where the slice was fetched to, which is free again.
void multiply_slice(Source a, Source b, uvec2 own, uint slot, uint slice_start) {
    fetch_slice(a, b, slot, slice_start + PREFETCH * TILE_K);
    [[unroll]] for (uint k = FRAGMENT_K; k < TILE_K / SUBGROUPS_K; k += FRAGMENT_K) {
        take_next();
        load_next(a, b, own + stage_start, k);
        multiply_now();
    }
    // The last fragments are in registers, so their products can hide the wait for the next slice.
    take_next();
    if (STAGES == 2) stage_start = slice_units(a) + slice_units(b) - stage_start;
    else barrier();
    share_slice(a, b, (slot + 1) % PREFETCH, stage_start);
    barrier();
    load_next(a, b, own + stage_start, 0);
    multiply_now();
}

void main() {
    const Tile tile = locate(group_index()), panel = own_panel(tile);
    const Source a = source_a(tile), b = source_b(tile);
    const uint own_k = own_part_of_k() * (TILE_K / SUBGROUPS_K);
    const uvec2 own = uvec2(place_of(a, panel.row - tile.row, own_k),
                            slice_units(a) + place_of(b, panel.column - tile.column, own_k));
    fetch_slice(a, b, 0, 0);
    if (PREFETCH == 2) fetch_slice(a, b, PREFETCH - 1, TILE_K);
    clear_sums();
    share_slice(a, b, 0, 0);
    barrier();
    load_next(a, b, own, 0);

    // Slots are written out, since NVIDIA's driver unrolls no loop around a slice.
    uint start = 0;
    [[dont_unroll]] do {
        multiply_slice(a, b, own, 0, start);
        if (PREFETCH == 2 && start + TILE_K < tile.depth)
            multiply_slice(a, b, own, PREFETCH - 1, start + TILE_K);
        start += PREFETCH * TILE_K;
    } while (start < tile.depth);
    barrier();
    store_fragments(panel);
}
