// What the matmul shaders share: their arguments, which tile to compute, and how sums are stored.
// c = hook(alpha * a @ b + beta * c_in). The host's side is lib/kernels/matmul/product.c.
//
// "Across" is the axis of a or b that is not k. Each shader's own constants start at 20.
//
//   TILE_M, TILE_N  the outputs that `locate` hands out at a time
//   TILE_K          how much of k one turn of the main loop takes: a slice
//   BAND            the tile swizzle: rows of tiles that run together, to share b in the cache
#ifdef INTEGERS
#include "integer_quads.glsl"
#else
#include "reals.glsl"
#include "quantized.glsl"
#endif

layout(constant_id = 1) const uint TILE_M = 32;
layout(constant_id = 2) const uint TILE_N = 32;
layout(constant_id = 3) const uint TILE_K = 16;
layout(constant_id = 4) const uint BAND = 1;
layout(constant_id = 5) const uint BATCH_AXES = 0;
layout(constant_id = 6) const uint SPLITTING = 0;
layout(constant_id = 7) const uint GATE = 0;
layout(constant_id = 8) const uint TYPE = F32;
layout(constant_id = 9) const bool A_RUNS_ALONG_K = true;
layout(constant_id = 10) const bool B_RUNS_ALONG_K = false;
layout(constant_id = 11) const bool WIDE_A = false;  // it allows the shader's widest loads
layout(constant_id = 12) const bool WIDE_B = false;
layout(constant_id = 13) const uint WHOLE = 0;  // a bit each if tiles divide m, n and k
layout(constant_id = 14) const uint OUT_TYPE = F32;
layout(constant_id = 15) const bool WIDE_C = false;
layout(constant_id = 16) const bool ACCUMULATE = false;
layout(constant_id = 17) const bool IS_BIAS_OF_ROWS = false;
layout(constant_id = 18) const uint B_TYPE = F32;
layout(constant_id = 19) const uint BLOCK = 32;  // the elements of a quantized b that share a scale

const bool WHOLE_M = (WHOLE & 1) != 0, WHOLE_N = (WHOLE & 2) != 0, WHOLE_SLICES = (WHOLE & 4) != 0;
// Each split has a dense c of its own, unless the dispatch adds them up itself. Its parts and its counters
// then take the places of c_in and the gate.
const bool SPLITS_K = SPLITTING != 0, FINISHES_SPLITS = SPLITTING == 2;
const uint GATE_NONE = 0, GATE_IF_FINITE = 1;  // and 2, which runs otherwise

struct Strides {
    int outer, inner, leading;  // along the two batch axes, and from stored row to row
};

// A quantized b runs along k and has no batches. Its scales take the place of the gate.
layout(push_constant) uniform Push {
    uvec2 a, b, c_in, gate, c;
    uint first_group;
    uint m, n, k, split_depth;
    uint batches, inner_batches;
    Strides a_strides, b_strides, c_strides;
    real alpha, beta;
} push;

#define UNKNOWN_ZERO (push.m >> 31)

#include "product/epilogue.glsl"
#include "product/turns.glsl"

// Of two dispatches with opposite gates, one does the work. The gate is 0 if all inputs are finite.
bool gate_is_shut() {
    return GATE != GATE_NONE && (load_word(push.gate, 0) == 0) != (GATE == GATE_IF_FINITE);
}

struct Tile {
    int a, b, c;  // the offsets of its matrices
    uint row, column;
    uint first_k, depth;
};

uint ceil_div(uint value, uint divisor) {
    return (value + divisor - 1) / divisor;
}

uint tile_count() {
    const uint splits = SPLITS_K ? ceil_div(push.k, push.split_depth) : 1;
    return splits * push.batches * ceil_div(push.m, TILE_M) * ceil_div(push.n, TILE_N);
}

int batch_offset(Strides strides, uint outer, uint inner) {
    return int(outer) * strides.outer + int(inner) * strides.inner;
}

// Tiles run down BAND rows, then across, then through such groups, the batches and the splits.
Tile locate(uint index) {
    const uint down = ceil_div(push.m, TILE_M), across = ceil_div(push.n, TILE_N);
    const uint matrix = SPLITS_K || BATCH_AXES > 0 ? index / (down * across) : 0;
    const uint split = !SPLITS_K ? 0 : BATCH_AXES > 0 ? matrix / push.batches : matrix;
    const uint batch = BATCH_AXES > 0 ? matrix - split * push.batches : 0;
    const uint outer = BATCH_AXES == 2 ? batch / push.inner_batches : 0;
    const uint inner = batch - outer * push.inner_batches;

    const uint in_matrix = index - matrix * (down * across);
    const uint band = in_matrix / (BAND * across), in_band = in_matrix - band * (BAND * across);
    const uint band_rows = BAND == 1 ? 1 : min(BAND, down - band * BAND);
    const uint first_k = split * push.split_depth;
    const int partial = FINISHES_SPLITS ? 0 : int(split * push.batches * push.m * push.n);
    return Tile(batch_offset(push.a_strides, outer, inner),
                batch_offset(push.b_strides, outer, inner),
                batch_offset(push.c_strides, outer, inner) + partial,
                (band * BAND + in_band % band_rows) * TILE_M, in_band / band_rows * TILE_N, first_k,
                SPLITS_K ? min(push.split_depth, push.k - first_k) : push.k);
}

// How a or b is read for one tile.
struct Source {
    uvec2 base;  // of its matrix, at the tile's first k
    int first;   // the same as an offset
    int leading;
    uint extent, start, size;  // across: of the matrix, and where the tile lies in it
    uint depth, type;
    bool along_k, wide, whole;
};

Source source_a(Tile tile) {
    const int leading = push.a_strides.leading;
    const int first = tile.a + int(tile.first_k) * (A_RUNS_ALONG_K ? 1 : leading);
    return Source(element_address(push.a, first, TYPE), first, leading, push.m, tile.row, TILE_M,
                  tile.depth, TYPE, A_RUNS_ALONG_K, WIDE_A, WHOLE_M);
}

Source source_b(Tile tile) {
    const int leading = push.b_strides.leading;
    const int first = tile.b + int(tile.first_k) * (B_RUNS_ALONG_K ? 1 : leading);
    return Source(element_address(push.b, first, B_TYPE), first, leading, push.n, tile.column, TILE_N,
                  tile.depth, B_TYPE, B_RUNS_ALONG_K, WIDE_B, WHOLE_N);
}

// Up to `length` neighbouring elements, and how many of them exist. A wide source is reached by
// index, which is much cheaper than by address: the host sees to it that its rows run forwards,
// and end within 4 GiB.
struct Run {
    uvec2 address;
    uint index;  // in runs
    uint count;
};

// Past the edge across, the last line stands in: it only feeds sums that are never stored. Past
// the end of k there is nothing, and the caller takes zeros.
Run locate_run(Source source, uint across, uint k, uint length) {
    across += source.start;
    const uint last = source.along_k ? source.extent - 1 : (source.extent - 1) / length * length;
    if (!source.whole) across = min(across, last);
    const uint line = source.along_k ? across : k, in_line = source.along_k ? k : across;
    uint count = length;
    if (!source.wide && !(source.along_k ? WHOLE_SLICES : source.whole))
        count = min((source.along_k ? source.depth : source.extent) - in_line, length);
    return Run(element_address(source.base, int(line) * source.leading + int(in_line), source.type),
               line * (uint(source.leading) / length) + in_line / length,
               WHOLE_SLICES || k < source.depth ? count : 0);
}

#if ELEMENT_BITS != 64 && !defined(INTEGERS)
// Of a run of 4 or 8: its codes, and then its scale. A quad of 4 bits is half of its word, and says which.
uvec4 load_quantized(Source source, Run run, uint length) {
    if (run.count == 0) return uvec4(0);
    const uint first = uint(source.first) + run.index * length, in_word = 32 / BITS_OF(source.type);
    const uvec2 codes = length > in_word ? WordPairs(push.b).pairs[first / length]
                                         : uvec2(Words(push.b).words[first / in_word], first % in_word * 4);
    return uvec4(codes, fetch_scale(push.gate, first / BLOCK));
}
#endif

raw4 load_run(Source source, Run run) {
#if ELEMENT_BITS != 64 && !defined(INTEGERS)
    if (IS_QUANTIZED(source.type)) return load_quantized(source, run, 4);
#endif
    if (!source.wide) return load_raw(run.address, source.type, run.count);
    return run.count > 0 ? load_wide_raw(source.base, run.index, source.type) : raw4(0);
}

real4 widen_run(raw4 raw, uint type, bool wide) {
#if ELEMENT_BITS != 64 && !defined(INTEGERS)
    if (IS_QUANTIZED(type)) return decoded_quad(uvec4(raw.x >> raw.y), 0, type, UNKNOWN_ZERO) * scale_of(raw.zw);
#endif
    return widen(raw, type, wide);
}

// Fills so many quads with the runs that `locate` gives for each i. Only a wide source has a hook.
#define FETCH_RUNS(quads, loads, source, hook, locate)                                             \
    [[unroll]] for (uint i = 0; i < loads; i++) {                                                  \
        const Run run = locate;                                                                    \
        if (HAS_##hook) place_unit(i, run.count > 0, source.first + 4 * int(run.index), 4);        \
        else quads[i] = load_run(source, run);                                                     \
    }                                                                                              \
    if (HAS_##hook) {                                                                              \
        call_hook(hook, 0);                                                                        \
        [[unroll]] for (uint i = 0; i < loads; i++) quads[i] = answer(i, source.type, true);       \
    }

raw4 fetch_quad(Source source, uint across, uint k) {
    return load_run(source, locate_run(source, across, k, 4));
}

bool is_in_c(uint row, uint column) {
    return (WHOLE_M || row < push.m) && (WHOLE_N || column < push.n);
}

Epilogue epilogue() {
    return Epilogue(push.c, push.c_in, push.alpha, push.beta, OUT_TYPE, WIDE_C, ACCUMULATE,
                    IS_BIAS_OF_ROWS);
}

Sums sums_at(Tile tile, uint row, uint column, real4 quad) {
    return Sums(is_in_c(row, column), tile.c + int(row) * push.c_strides.leading + int(column), row,
                column, quad);
}

#include "product/quads.glsl"
