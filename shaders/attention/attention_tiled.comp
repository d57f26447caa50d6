// Attention by tiles in shared memory, without matrix units.
//
// Each block is two tiled products, or three with slopes. The first gives the scores, from slices of both
// kinds of vectors. Their weights then go to shared memory, and are multiplied with slices of the streamed
// vectors. LANES neighbouring invocations share THREAD_M own lines. Each has every LANES-th streamed line
// among the scores, and every LANES-th quad of columns among the sums.
//
//   SLICE   how much of a product's depth is in shared memory at a time
//   ROLLED  a slice is a loop, in which no compiler can load far ahead and run out of registers
//
// Builds: 16 32 64
// Folded
#version 450
#include "attention/attention.glsl"
#include "product/turns.glsl"

layout(constant_id = 20) const uint THREAD_M = 4;
layout(constant_id = 21) const uint LANES = 8;
layout(constant_id = 22) const uint SLICE = 16;
layout(constant_id = 23) const bool ROLLED = false;
layout(constant_id = 24) const uint SHARED_QUADS = 1024;

const uint LANES_M = WORKGROUP / LANES, THREAD_K = TILE_K / LANES, QUADS_N = TILE_N / 4 / LANES;
const uint SLICE_QUADS = SLICE / 4, PRODUCTS = THREAD_M * THREAD_K;

// Odd pitches spread lines over the banks. The weights take the place of the first product's slices.
const uint SLICE_PITCH = SLICE_QUADS | 1, WEIGHT_PITCH = TILE_K / 4 | 1;
const uint STREAMED_START = TILE_M * SLICE_PITCH;
const uint SUMMAND_START = SHARED_QUADS - SLICE * TILE_N / 4;
shared real4 quads[SHARED_QUADS];
shared real4 lane_values[TILE_M * LANES / 4];

const uint OWN_LOADS = (TILE_M * SLICE_QUADS + WORKGROUP - 1) / WORKGROUP;
const uint STREAMED_LOADS = (TILE_K * SLICE_QUADS + WORKGROUP - 1) / WORKGROUP;
const uint SUMMAND_LOADS = (SLICE * TILE_N / 4 + WORKGROUP - 1) / WORKGROUP;

raw4 own_fetched[OWN_LOADS], streamed_fetched[STREAMED_LOADS], summands_fetched[SUMMAND_LOADS];
real products[(HAS_SLOPES ? 2 : 1) * PRODUCTS];  // the scores, and then the slopes
real4 sums[THREAD_M * QUADS_N];
real largest[THREAD_M], totals[THREAD_M];

uint own_lane() { return gl_LocalInvocationID.x % LANES; }
uint own_line(uint i) { return gl_LocalInvocationID.x / LANES + i * LANES_M; }
uint streamed_line(uint j) { return own_lane() + j * LANES; }

#define FOR_TURNS(i, run, loads, lines, quads_in_line) \
    [[unroll]] for (uint i = 0; i < loads; i++) if (run = own_run(i, quads_in_line), has_turn(i, (lines) * (quads_in_line)))

void fetch_slices(Tile tile, bool is_second, uint block, uint start) {
    uvec2 run;
    [[unroll]] for (uint i = 0; i < OWN_LOADS; i++)
        run = own_run(i, SLICE_QUADS), own_fetched[i] = fetch_quad(tile, vectors_at(tile, OWNS_KEYS, is_second, tile.row), run.x, start + 4 * run.y);
    [[unroll]] for (uint i = 0; i < STREAMED_LOADS; i++)
        run = own_run(i, SLICE_QUADS), streamed_fetched[i] = fetch_quad(tile, vectors_at(tile, !OWNS_KEYS, is_second, block), run.x, start + 4 * run.y);
}

void share_slices() {
    uvec2 run;
    FOR_TURNS(i, run, OWN_LOADS, TILE_M, SLICE_QUADS) quads[run.x * SLICE_PITCH + run.y] = widen(own_fetched[i], TYPE, true);
    FOR_TURNS(i, run, STREAMED_LOADS, TILE_K, SLICE_QUADS)
        quads[STREAMED_START + run.x * SLICE_PITCH + run.y] = widen(streamed_fetched[i], TYPE, true);
}

void multiply_quad(uint first, uint quad) {
    real4 streamed[THREAD_K];
    [[unroll]] for (uint j = 0; j < THREAD_K; j++) streamed[j] = quads[STREAMED_START + streamed_line(j) * SLICE_PITCH + quad];
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
        const real4 own = quads[own_line(i) * SLICE_PITCH + quad];
        [[unroll]] for (uint k = 0; k < 4; k++)
            [[unroll]] for (uint j = 0; j < THREAD_K; j++)
                products[first + i * THREAD_K + j] = fma(own[k], streamed[j][k], products[first + i * THREAD_K + j]);
    }
}

// The first slices have been fetched. The last turn fetches zeros, since a branch would cost a move for each.
void multiply_vectors(Tile tile, bool is_second, uint block) {
    const uint first = is_second ? PRODUCTS : 0, depth = is_second ? WIDTH : DEPTH;
    [[unroll]] for (uint i = 0; i < PRODUCTS; i++) products[first + i] = 0;
    [[dont_unroll]] for (uint start = 0; start < depth; start += SLICE) {
        barrier();
        share_slices();
        barrier();
        if (SLICE < depth) fetch_slices(tile, is_second, block, start + SLICE);
        if (ROLLED) [[dont_unroll]] for (uint quad = 0; quad < SLICE_QUADS; quad++) multiply_quad(first, quad);
        else [[unroll]] for (uint quad = 0; quad < SLICE_QUADS; quad++) multiply_quad(first, quad);
    }
}

// An invocation stores four of its weights as a quad, so the second product takes the lines in that order.
void fetch_summands(Tile tile, uint block, uint start) {
    [[unroll]] for (uint i = 0; i < SUMMAND_LOADS; i++) {
        const uvec2 run = own_run(i, TILE_N / 4);
        const uint place = start + run.x, quad = place / 4;
        const uint line = quad % LANES + (quad / LANES * 4 + place % 4) * LANES;
        summands_fetched[i] = fetch_quad(tile, vectors_at(tile, !OWNS_KEYS, SUMS_SECOND, block), line, tile.column + 4 * run.y);
    }
}

void add_quad(uint start, uint quad) {
    real4 summands[4 * QUADS_N];
    [[unroll]] for (uint j = 0; j < 4 * QUADS_N; j++)
        summands[j] = quads[SUMMAND_START + (4 * quad + j / QUADS_N) * (TILE_N / 4) + own_lane() + j % QUADS_N * LANES];
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
        const real4 weights = quads[own_line(i) * WEIGHT_PITCH + start / 4 + quad];
        [[unroll]] for (uint j = 0; j < 4 * QUADS_N; j++)
            sums[i * QUADS_N + j % QUADS_N] = fma(real4(weights[j / QUADS_N]), summands[j], sums[i * QUADS_N + j % QUADS_N]);
    }
}

void add_summands(Tile tile, uint block) {
    [[dont_unroll]] for (uint start = 0; start < TILE_K; start += SLICE) {
        if (start > 0) barrier();
        uvec2 run;
        FOR_TURNS(i, run, SUMMAND_LOADS, SLICE, TILE_N / 4)
            quads[SUMMAND_START + run.x * (TILE_N / 4) + run.y] = widen(summands_fetched[i], TYPE, true);
        barrier();
        if (SLICE < TILE_K) fetch_summands(tile, block, (start + SLICE) % TILE_K);
        if (ROLLED) [[dont_unroll]] for (uint quad = 0; quad < SLICE_QUADS; quad++) add_quad(start, quad);
        else [[unroll]] for (uint quad = 0; quad < SLICE_QUADS; quad++) add_quad(start, quad);
    }
}

void tell_lanes(uint i, real value) {
    lane_values[own_line(i) * (LANES / 4) + own_lane() / 4][own_lane() % 4] = value;
}

real over_lanes(uint i, bool adds) {
    real4 all = lane_values[own_line(i) * (LANES / 4)];
    [[unroll]] for (uint quad = 1; quad < LANES / 4; quad++) {
        const real4 next = lane_values[own_line(i) * (LANES / 4) + quad];
        all = adds ? all + next : max(all, next);
    }
    return adds ? (all.x + all.y) + (all.z + all.w) : max(max(all.x, all.y), max(all.z, all.w));
}

void take_scores(Tile tile, bool does_count, uint block) {
    [[unroll]] for (uint i = 0; i < PRODUCTS; i++)
        products[i] = score_of(tile, does_count, tile.row + own_line(i / THREAD_K), block + streamed_line(i % THREAD_K), products[i]);
}

void weigh_running(Tile tile) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
        real top = largest[i];
        [[unroll]] for (uint j = 0; j < THREAD_K; j++) top = max(top, products[i * THREAD_K + j]);
        tell_lanes(i, top);
    }
    barrier();
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
        const real top = over_lanes(i, false), correction = exponential(largest[i] - top);
        const real delta = HAS_SLOPES ? fetch_statistics(tile, tile.row + own_line(i)).z : real(0);
        largest[i] = top;
        totals[i] *= correction;
        [[unroll]] for (uint j = 0; j < QUADS_N; j++) sums[i * QUADS_N + j] *= correction;
        [[unroll]] for (uint at = i * THREAD_K; at < (i + 1) * THREAD_K; at++) {
            products[at] = exponential(products[at] - top);
            totals[i] += products[at];
            if (HAS_SLOPES) products[at] *= products[PRODUCTS + at] - delta;
        }
    }
}

void weigh_by_statistics(Tile tile, uint block) {
    [[unroll]] for (uint j = 0; j < THREAD_K; j++) {
        const real4 statistics = fetch_statistics(tile, block + streamed_line(j));
        [[unroll]] for (uint at = j; at < PRODUCTS; at += THREAD_K) {
            products[at] = probability(products[at], statistics);
            if (HAS_SLOPES) products[at] *= products[PRODUCTS + at] - statistics.z;
        }
    }
    barrier();
}

void take_block(Tile tile, uint block) {
    multiply_vectors(tile, false, block);
    if (HAS_SLOPES) {
        fetch_slices(tile, true, block, 0);
        multiply_vectors(tile, true, block);
    }
    fetch_summands(tile, block, 0);
    if (all_count(tile, tile.row, TILE_M, block)) take_scores(tile, true, block);
    else take_scores(tile, false, block);
    if (OWNS_KEYS) weigh_by_statistics(tile, block);
    else weigh_running(tile);
    [[unroll]] for (uint at = 0; at < PRODUCTS; at += 4)
        quads[own_line(at / THREAD_K) * WEIGHT_PITCH + own_lane() + at % THREAD_K / 4 * LANES] =
            real4(products[at], products[at + 1], products[at + 2], products[at + 3]);
    fetch_slices(tile, false, block + TILE_K, 0);
    add_summands(tile, block);
}

void finish_rows(Tile tile) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) tell_lanes(i, totals[i]);
    barrier();
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) {
        const real total = over_lanes(i, true);
        if (own_lane() == 0) store_statistics(tile, tile.row + own_line(i), largest[i], total);
        [[unroll]] for (uint j = 0; j < (SPLITS_KEYS ? 0 : QUADS_N); j++) sums[i * QUADS_N + j] = normalized(sums[i * QUADS_N + j], total);
    }
}

void store_own(Tile tile, uint i, real4 quad) {
    store_sums(epilogue(), 0, sums_at(tile, tile.row + own_line(i / QUADS_N), tile.column + 4 * (own_lane() + i % QUADS_N * LANES), quad));
    store_waiting(epilogue());
}

void main() {
    const Tile tile = locate(group_index());
    [[unroll]] for (uint i = 0; i < THREAD_M * QUADS_N; i++) sums[i] = real4(0);
    [[unroll]] for (uint i = 0; i < THREAD_M; i++) largest[i] = LOWEST, totals[i] = 0;
    fetch_slices(tile, false, tile.first, 0);
    [[dont_unroll]] for (uint block = tile.first; block < tile.end; block += TILE_K) take_block(tile, block);
    if (!OWNS_KEYS) finish_rows(tile);

    if (HAS_OUTPUT_HOOK) {
        [[dont_unroll]] for (uint i = 0; i < THREAD_M * QUADS_N; i++) {
            real4 quad = sums[0];
            [[unroll]] for (uint each = 1; each < THREAD_M * QUADS_N; each++) quad = each == i ? sums[each] : quad;
            store_own(tile, i, quad);
        }
    } else {
        [[unroll]] for (uint i = 0; i < THREAD_M * QUADS_N; i++) store_own(tile, i, sums[i]);
    }
}
