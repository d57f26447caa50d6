// Matmul as a tiled product, with a tile for each workgroup. This is its loader. product/slices.glsl
// has the method and the parameters.
//
// Builds: 16 32 64 i32
#version 450
#include "shuffles.glsl"
#include "matmul.glsl"
#include "product/slices.glsl"

// Where this invocation's load number `load` starts within a slice: (across, row).
uvec2 quad_position(Source source, uint load) {
    if (!has_turn(load, source.size * SLICE_ROWS / 4)) return uvec2(0);
    const uvec2 run = own_run(load, (source.along_k ? SLICE_ROWS : source.size) / 4);
    return source.along_k ? uvec2(run.x, 4 * run.y) : uvec2(4 * run.y, run.x);
}

Run own_quad(Source source, uint load, uint slice_start) {
    const uvec2 position = quad_position(source, load);
    return locate_run(source, position.x, slice_start + K_IN_ROW * position.y, 4);
}

// A quad of pairs takes two quads of elements.
raw4 with_next_quad(Source source, uint load, uint slice_start, raw4 quad) {
#if ELEMENT_BITS == 16
    const raw4 next = load_run(source, own_quad(source, load, slice_start + (source.along_k ? 4 : 1)));
    quad = uvec4(pairs_of(quad, source.wide), pairs_of(next, source.wide));
#endif
    return quad;
}

#ifdef INTEGERS
// A quad of words takes 16 bytes: one run along k, or else a quad from each of four rows.
raw4 fetch_bytes(Source source, uint load, uint slice_start) {
    if (source.along_k) {
        const uvec2 position = quad_position(source, load);
        const Run run = locate_run(source, position.x, slice_start + K_IN_ROW * position.y, 16);
        if (!source.wide) return load_ragged_bytes(run.address, run.count, 4);
        return run.count > 0 ? WordQuads(source.base).quads[run.index] : raw4(0);
    }
    raw4 rows;
    [[unroll]] for (uint i = 0; i < 4; i++) rows[i] = load_run(source, own_quad(source, load, slice_start + i)).x;
    return rows;
}
#endif

raw4 as_shared(Source source, raw4 fetched) {
#if ELEMENT_BITS == 16
    if (PAIRS && source.along_k) return fetched;
    if (PAIRS) {
        const uvec2 lows = fetched.xy & 0xffff | fetched.zw << 16;
        const uvec2 highs = fetched.xy >> 16 | fetched.zw & 0xffff0000u;
        return uvec4(lows.x, highs.x, lows.y, highs.y);
    }
#elif defined(INTEGERS)
    if (PAIRS) return bytes_as_numbers(source.along_k ? fetched : bytes_transposed(fetched), source.type);
#endif
    return raw_of(widen_run(fetched, source.type, source.wide));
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
#ifdef INTEGERS
    if (PAIRS) {
        [[unroll]] for (uint i = 0; i < A_LOADS; i++) a_fetched[i] = fetch_bytes(a, i, slice_start);
        [[unroll]] for (uint i = 0; i < B_LOADS; i++) b_fetched[i] = fetch_bytes(b, i, slice_start);
        return;
    }
#endif
    FETCH_RUNS(a_fetched, A_LOADS, a, FIRST_HOOK, own_quad(a, i, slice_start))
    FETCH_RUNS(b_fetched, B_LOADS, b, SECOND_HOOK, own_quad(b, i, slice_start))
    [[unroll]] for (uint i = 0; i < (PAIRS ? A_LOADS : 0); i++)
        a_fetched[i] = with_next_quad(a, i, slice_start, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < (PAIRS ? B_LOADS : 0); i++)
        b_fetched[i] = with_next_quad(b, i, slice_start, b_fetched[i]);
}

void share_slice(Source a, Source b, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        share_quad(a, i, stage_start, A_PITCH, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        share_quad(b, i, stage_start + B_START, B_PITCH, b_fetched[i]);
}

// The lanes that share a stretch of a row hand it to an epilogue that reduces it, as one split. All
// call it, since they meet there.
#define REDUCES_ROWS
void reduce_row(Tile tile, uint row, uint first_quad, real4 quads[BLOCKS_N]) {
    const Epilogue to = epilogue();
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        [[unroll]] for (uint i = 0; i < (WIDE_C ? 1 : 4); i++) {
            const uint column = 4 * (first_quad + j * LANES_N) + i;
            const Sums own = sums_at(tile, row, column, WIDE_C ? quads[j] : real4(quads[j][i]));
            if (!own.exist && HAS_INNER_HOOK) continue;
            if (WIDE_C) quads[j] = finished(to, own);
            else quads[j][i] = finished(to, own).x;
        }
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) put_raw(j, true, rounded(quads[j], OUT_TYPE));
    const uint lane = first_quad % LANES_N;
    const uint among_all = (BATCH_AXES > 0 ? uint(tile.c) / push.n : 0) + row;
    PORT_OF_SEAT = uvec4(is_in_c(row, 4 * (first_quad - lane)) ? among_all : NO_UNIT,
                         first_quad / (LANES_N * BLOCKS_N), lane, 0);
    call_hook(OUTPUT_HOOK, invocation_index());
}

#include "product/main_loop.glsl"
