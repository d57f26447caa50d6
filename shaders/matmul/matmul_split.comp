// Matmul of f32 on matrix units, with a split as it is loaded. This is its loader. product/split_loop.glsl has
// the method. b comes from split_lines.comp, and its leading stride is its padded k.
//
// Builds: f16
#version 450
#include "shuffles.glsl"
#include "matmul.glsl"
#include "product/fragments.glsl"

const bool LIVE_IS_A = true, LIVE_RUNS_ALONG_K = A_RUNS_ALONG_K;
#include "product/split_lines.glsl"

SplitLines aim_at(Tile tile) {
    return split_lines_at(push.b, push.n, push.b_strides.leading, tile.column, push.n - 1, tile.first_k);
}

uvec4 fetch_live(Tile tile, uint turn, uint slice_start, uint in_slice) {
    const Source a = source_a(tile);
    const uint line = min(live_line(turn), TILE_M - 1), k = slice_start + in_slice;
    if (A_RUNS_ALONG_K) return fetch_quad(a, line, k);
    uvec4 quad;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const Run run = locate_run(a, line, k + i, 1);
        quad[i] = load_raw(run.address, F32, run.count).x;
    }
    return quad;
}

#include "product/split_loop.glsl"
