// Convolution of f32 as an implicit GEMM on matrix units. This is its loader, and product/split_loop.glsl has
// the method. w comes from split_lines.comp, and all else is row-major.
//
// Builds: f16
#version 450
#include "shuffles.glsl"
#include "conv.glsl"

layout(constant_id = 4) const uint TILE_M = 32;
layout(constant_id = 5) const uint TILE_N = 32;
layout(constant_id = 6) const uint TILE_K = 16;

#include "conv_windows.glsl"
#include "conv_tiles.glsl"
#include "product/turns.glsl"
#include "product/fragments.glsl"

const bool LIVE_IS_A = false, LIVE_RUNS_ALONG_K = false, WHOLE_SLICES = CHANNELS % TILE_K == 0;
#include "product/split_lines.glsl"

uvec2 corners[LIVE_TURNS];
uint origins[LIVE_TURNS];

SplitLines aim_at(Tile tile) {
    [[unroll]] for (uint turn = 0; turn < LIVE_TURNS; turn++) {
        corners[turn] = corner_of(tile.column + live_line(turn));
        origins[turn] = origin_of(tile.group, tile.column + live_line(turn));
    }
    const uint first = tile.group * push.filters;
    return split_lines_at(push.w, push.filter_groups * push.filters, push.depth, first + tile.row, first + push.filters - 1,
                          tile.split * push.split_depth);
}

uvec4 fetch_live(Tile tile, uint turn, uint slice_start, uint in_slice) {
    return gather_quad(corners[turn], origins[turn], tile.split * push.split_depth + slice_start, in_slice, 0);
}

#include "product/split_loop.glsl"
