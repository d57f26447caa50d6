// Matmul by tiles in shared memory, a tile for each workgroup. tile_slices.glsl has the method and
// the parameters.
//
// Builds: 16 32 64
#version 450
#include "matmul.glsl"
#include "tile_slices.glsl"

// Where this invocation's load number `load` starts within a slice: (across, k).
uvec2 quad_position(Source source, uint load) {
    if (!has_turn(load, source.size * TILE_K / 4)) return uvec2(0);
    const uvec2 run = own_run(load, (source.along_k ? TILE_K : source.size) / 4);
    return source.along_k ? uvec2(run.x, 4 * run.y) : uvec2(4 * run.y, run.x);
}

raw4 fetch_own_quad(Source source, uint load, uint slice_start) {
    const uvec2 position = quad_position(source, load);
    return fetch_quad(source, position.x, slice_start + position.y);
}

void share_quad(Source source, uint load, uint start, uint pitch, raw4 raw) {
    if (!has_turn(load, source.size * TILE_K / 4)) return;
    const real4 quad = widen(raw, TYPE, source.wide);
    const uvec2 position = quad_position(source, load);
    const uint at = start + position.y * pitch + position.x / 4;
    if (source.along_k) {
        [[unroll]] for (uint i = 0; i < 4; i++) slices[at + i * pitch][position.x % 4] = quad[i];
    } else {
        slices[at] = quad;
    }
}

void fetch_slice(Source a, Source b, uint slice_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) a_fetched[i] = fetch_own_quad(a, i, slice_start);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) b_fetched[i] = fetch_own_quad(b, i, slice_start);
}

void share_slice(Source a, Source b, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        share_quad(a, i, stage_start, A_PITCH, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        share_quad(b, i, stage_start + B_START, B_PITCH, b_fetched[i]);
}

#include "tile_product.glsl"
