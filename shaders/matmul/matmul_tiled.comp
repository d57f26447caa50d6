// Matmul as a tiled product, with a tile for each workgroup. This is its loader. product/slices.glsl
// has the method and the parameters.
//
// Builds: 16 32 64
#version 450
#include "matmul.glsl"
#include "product/slices.glsl"

// Where this invocation's load number `load` starts within a slice: (across, row).
uvec2 quad_position(Source source, uint load) {
    if (!has_turn(load, source.size * SLICE_ROWS / 4)) return uvec2(0);
    const uvec2 run = own_run(load, (source.along_k ? SLICE_ROWS : source.size) / 4);
    return source.along_k ? uvec2(run.x, 4 * run.y) : uvec2(4 * run.y, run.x);
}

// A quad of pairs takes two quads of elements.
raw4 fetch_own_quad(Source source, uint load, uint slice_start) {
    const uvec2 position = quad_position(source, load);
    const uint k = slice_start + K_IN_ROW * position.y;
    const raw4 quad = fetch_quad(source, position.x, k);
#if ELEMENT_BITS == 16
    if (PAIRS) {
        const raw4 next = fetch_quad(source, position.x, k + (source.along_k ? 4 : 1));
        return uvec4(pairs_of(quad, source.wide), pairs_of(next, source.wide));
    }
#endif
    return quad;
}

raw4 as_shared(Source source, raw4 fetched) {
#if ELEMENT_BITS == 16
    if (PAIRS && source.along_k) return fetched;
    if (PAIRS) {
        const uvec2 lows = fetched.xy & 0xffff | fetched.zw << 16;
        const uvec2 highs = fetched.xy >> 16 | fetched.zw & 0xffff0000u;
        return uvec4(lows.x, highs.x, lows.y, highs.y);
    }
#endif
    return raw_of(widen(fetched, TYPE, source.wide));
}

void share_quad(Source source, uint load, uint start, uint pitch, raw4 fetched) {
    if (!has_turn(load, source.size * SLICE_ROWS / 4)) return;
    const raw4 quad = as_shared(source, fetched);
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

#include "product/main_loop.glsl"
