// Convolution as an implicit GEMM. This is its loader, which gathers b from x a slice at a time.
// product/slices.glsl has the method and the parameters.
//
// conv_windows.glsl has the order of k. w comes from conv_pack.comp.
//
// Builds: 16 32 64
// Folded
#version 450
#include "shuffles.glsl"
#include "conv.glsl"

layout(constant_id = 4) const uint TILE_M = 32;
layout(constant_id = 5) const uint TILE_N = 32;
layout(constant_id = 6) const uint TILE_K = 8;
#include "conv_windows.glsl"

const bool A_RUNS_ALONG_K = false, B_RUNS_ALONG_K = X_IS_LAST;
#include "product/slices.glsl"

struct Tile {
    uint group, split, row, column, depth;
};

struct Source {
    uvec2 base;
    uint first_k, last_quad;  // The second is of a row of a, and stands in for those past its end.
};

// Of each load of b.
uvec2 corners[B_LOADS];
uint origins[B_LOADS];

bool gate_is_shut() {
    return false;
}

uint padded_filters() {
    return ceil_div(push.filters, 32) * 32;
}

// Tiles run down, so that those which gather the same pixels run together.
Tile locate(uint index) {
    const uint down = ceil_div(push.filters, TILE_M), across = ceil_div(out_pixels(), TILE_N);
    const uint matrix = index / (down * across);
    const uint split = SPLITS_K ? matrix / push.filter_groups : 0;
    return Tile(matrix - split * push.filter_groups, split, index % down * TILE_M,
                index / down % across * TILE_N,
                min(push.split_depth, push.depth - split * push.split_depth));
}

// (quad across or pixel, k or quad of k) of a load, as constants plus the invocation's own place
// where that can be. The last turn may go round again, and repeats a load.
uvec2 place_of(uint load, uint across, uint deep) {
    const uint own = gl_LocalInvocationID.x, first = load * WORKGROUP;
    if (across * deep % WORKGROUP == 0 && (WORKGROUP % across == 0 || across % WORKGROUP == 0))
        return uvec2(first % across + own % across, first / across + own / across);
    return uvec2((first + own) % across, (first + own) / across % deep);
}

// Neighbouring invocations read neighbouring elements.
uvec2 place_of_pixels(uint load) {
    return X_IS_LAST ? place_of(load, TILE_K / 4, TILE_N).yx : place_of(load, TILE_N, TILE_K / 4);
}

// Where y has no whole quads, an invocation's four columns are pixels that lie LANES_N apart. Its
// neighbours then store neighbouring elements.
#define DEALS_PIXELS (!WIDE_Y && !Y_IS_LAST)

uint pixel_of(uint column) {
    return DEALS_PIXELS ? column - column % (4 * LANES_N) + column % 4 * LANES_N + column / 4 % LANES_N : column;
}

bool is_repeated(uint load, uint count) {
    return (load + 1) * WORKGROUP > count && load * WORKGROUP + gl_LocalInvocationID.x >= count;
}

Source source_a(Tile tile) {
    const uint first_k = tile.split * push.split_depth;
    const uint first = (tile.group * push.depth + first_k) * padded_filters() + tile.row;
    return Source(element_address(push.w, int(first), SUM_TYPE), first_k, (padded_filters() - tile.row) / 4 - 1);
}

Source source_b(Tile tile) {
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) {
        corners[i] = corner_of(tile.column + pixel_of(place_of_pixels(i).x));
        origins[i] = origin_of(tile.group, tile.column + pixel_of(place_of_pixels(i).x));
    }
    return Source(push.x, tile.split * push.split_depth, 0);
}

void fetch_slice(Source a, Source b, uint slice_start) {
    const uvec2 slice = element_address(a.base, int(slice_start * padded_filters()), SUM_TYPE);
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) {
        const uvec2 place = place_of(i, TILE_M / 4, TILE_K);
        a_fetched[i] = load_wide_raw(slice, place.y * (padded_filters() / 4) + min(place.x, a.last_quad), SUM_TYPE);
    }
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        b_fetched[i] = gather_quad(corners[i], origins[i], b.first_k + slice_start, 4 * place_of_pixels(i).y, 4 * i);
    if (!HAS_FIRST_HOOK) return;
    call_hook(FIRST_HOOK, 0);
    [[unroll]] for (uint i = 0; i < 4 * B_LOADS; i++) b_fetched[i / 4][i % 4] = answer(i, TYPE, false).x;
}

void share_slice(Source a, Source b, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) {
        const uvec2 place = place_of(i, TILE_M / 4, TILE_K);
        if (!is_repeated(i, TILE_M * TILE_K / 4))
            slices[stage_start + place.y * A_PITCH + place.x] = a_fetched[i];
    }
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) {
        const uvec2 place = place_of_pixels(i);
        const uint at = stage_start + B_START + 4 * place.y * B_PITCH + place.x / 4;
        const raw4 quad = raw_of(widen(b_fetched[i], TYPE, WIDE_X));
        if (!is_repeated(i, TILE_N * TILE_K / 4))
            [[unroll]] for (uint k = 0; k < 4; k++) slices[at + k * B_PITCH][place.x % 4] = quad[k];
    }
}

// A quad of y is then four filters, and so a column of its block.
#define TRANSPOSES_BLOCKS (Y_IS_LAST && WIDE_Y)

Sums sums_at(Tile tile, uint row, uint column, real4 quad) {
    if (TRANSPOSES_BLOCKS) return sums_of(tile.split, tile.group, row & ~3u, column + row % 4, quad);
    return sums_of(tile.split, tile.group, row, pixel_of(column), quad);
}

#define STORES_TOGETHER
#include "product/quads.glsl"
#include "product/main_loop.glsl"
