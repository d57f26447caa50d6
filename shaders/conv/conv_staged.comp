// Convolution as an implicit GEMM on matrix units. This is its loader, and product/fragment_loop.glsl has
// the method and the parameters.
//
// k runs through the channels, padded to units, and then through the taps. So x and w have their channels
// last, as they come or from conv_turn.comp. The pixels are a if y has its channels last too, and else b.
//
//   CHANNELS, WINDOW_WIDTH  those of the problem, to divide by; the first is padded
//   IS_POINTWISE            each pixel of y has just its own of x. That may then be row-major, if its
//                           planes are whole units.
//
// Builds: f16 bf16
#version 450
layout(constant_id = 29) const uint PREFETCH = 1;
#define TEAMS PREFETCH
#include "conv.glsl"

layout(constant_id = 4) const uint TILE_M = 32;
layout(constant_id = 5) const uint TILE_N = 32;
layout(constant_id = 6) const uint TILE_K = 16;
layout(constant_id = 7) const uint CHANNELS = 8;
layout(constant_id = 8) const uint WINDOW_WIDTH = 1;
layout(constant_id = 9) const bool WHOLE_SLICES = false;
layout(constant_id = 17) const bool IS_POINTWISE = false;

#include "conv_tiles.glsl"

struct Source {
    uint first_k, depth, size;
    bool along_k, has_pixels;
};

#include "last_to_finish.glsl"
#include "product/turns.glsl"
#include "product/fragments.glsl"
#include "product/fragment_slices.glsl"

const uint PIXEL_LOADS = (TILE_PIXELS * TILE_K / 8 + LOADERS - 1) / LOADERS;
const uint FILTER_LOADS = (TILE_FILTERS * TILE_K / 8 + LOADERS - 1) / LOADERS;

// Of each load: its unit for the first tap and the first channel, and its window's corner.
uint pixel_origins[PIXEL_LOADS], filter_origins[FILTER_LOADS];
uvec2 corners[PIXEL_LOADS];

Splits own_splits() {
    const uint tiles = push.filter_groups * ceil_div(push.filters, TILE_FILTERS) * ceil_div(out_pixels(), TILE_PIXELS);
    return Splits(push.parts, push.counters, tiles, ceil_div(push.depth, push.split_depth), push.depth);
}

// Past the last line, that one stands in: it only feeds sums that are never stored.
Source pixels_of(Tile tile, uint first) {
    const Source source = Source(tile.split * push.split_depth, tile.depth, TILE_PIXELS, X_IS_LAST, true);
    [[unroll]] for (uint i = 0; i < PIXEL_LOADS; i++) {
        const uint pixel = min(first + own_unit(source, i).across, out_pixels() - (X_IS_LAST ? 1 : 8));
        const uint image = IS_POINTWISE && X_IS_LAST ? 0 : pixel / out_plane(), in_image = pixel - image * out_plane();
        corners[i] = IS_POINTWISE ? uvec2(0, in_image) : window_corner(in_image);
        const uint in_x = corners[i].x * push.size.y + corners[i].y;
        pixel_origins[i] = X_IS_LAST ? ((image * in_plane() + in_x) * push.filter_groups + tile.group) * (CHANNELS / 8)
                                     : x_element(image, tile.group * push.channels, corners[i]) / 8;
    }
    return source;
}

Source filters_of(Tile tile, uint first) {
    const Source source = Source(tile.split * push.split_depth, tile.depth, TILE_FILTERS, true, false);
    [[unroll]] for (uint i = 0; i < FILTER_LOADS; i++)
        filter_origins[i] = (tile.group * push.filters + min(first + own_unit(source, i).across, push.filters - 1)) * (push.depth / 8);
    return source;
}

Source source_a(Tile tile) {
    return Y_IS_LAST ? pixels_of(tile, tile.row) : filters_of(tile, tile.row);
}

Source source_b(Tile tile) {
    return Y_IS_LAST ? filters_of(tile, tile.column) : pixels_of(tile, tile.column);
}

uvec4 fetch_pixels(uint load, uint start, uint in_slice, bool exists) {
    const uint k = start + in_slice;
    uint unit = k / 8;
    if (!X_IS_LAST) {
        unit = k * (in_plane() / 8);
        exists = exists && (WHOLE_SLICES || k < push.channels);
    } else if (!IS_POINTWISE) {
        const uint tap = (CHANNELS % TILE_K == 0 ? start : k) / CHANNELS;
        const uvec2 reach = uvec2(tap / WINDOW_WIDTH, tap % WINDOW_WIDTH) * DILATION;
        unit += ((reach.x * push.size.y + reach.y) * push.filter_groups - tap) * (CHANNELS / 8);
        exists = exists && corners[load].x + reach.x < push.size.x && corners[load].y + reach.y < push.size.y;
    }
    return exists ? WordQuads(push.x).quads[pixel_origins[load] + unit] : uvec4(0);
}

uvec4 fetch_own_unit(Source source, uint load, uint slice_start) {
    const uint start = source.first_k + slice_start, in_slice = own_unit(source, load).k;
    const bool exists = WHOLE_SLICES || slice_start + in_slice < source.depth;
    if (source.has_pixels) return fetch_pixels(load % PIXEL_LOADS, start, in_slice, exists);
    return exists ? WordQuads(push.w).quads[filter_origins[load % FILTER_LOADS] + (start + in_slice) / 8] : uvec4(0);
}

uvec4 decoded(Source source, uvec4 fetched) {
    return fetched;
}

#include "product/fragment_loop.glsl"
