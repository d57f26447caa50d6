// The product of one tile, as a shader's main function. The shader includes slices.glsl, and says
// how a tile is located, how its slices are fetched and shared, and where its sums belong.

// `own` is this invocation's first block within the tile, in quads: (down, across).
void load_fragments(uvec2 own, uint stage_start, uint row, uint side) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_fragments[side * BLOCKS_M + i] =
            slices[stage_start + own.x + (row * A_PITCH + i * LANES_M)];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_fragments[side * BLOCKS_N + j] =
            slices[stage_start + own.y + (B_START + row * B_PITCH + j * LANES_N)];
}

real multiply_add(raw4 a, uint i, raw4 b, uint j, real sum) {
#if ELEMENT_BITS == 16
    if (PAIRS) return dot_of_pairs(a[i], b[j], sum);
#elif defined(INTEGERS)
    if (PAIRS) return dot_of_bytes(a[i], b[j], sum, TYPE);
#endif
    return fma(reals_of(a)[i], reals_of(b)[j], sum);
}

// The columns go back and forth, so that each product shares a factor with the one before.
// NVIDIA's GPUs keep that at hand, and so read one register less.
void multiply_fragments(uint side) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint step = 0; step < THREAD_N; step++) {
            const uint j = i % 2 == 0 ? step : THREAD_N - 1 - step, at = i * BLOCKS_N + j / 4;
            sums[at][j % 4] = multiply_add(a_fragments[side * BLOCKS_M + i / 4], i % 4,
                                           b_fragments[side * BLOCKS_N + j / 4], j % 4,
                                           sums[at][j % 4]);
        }
}

uint row_of(Tile tile, uvec2 own, uint i) { return tile.row + 4 * (own.x + i / 4 * LANES_M) + i % 4; }
uint column_of(Tile tile, uvec2 own, uint j) { return tile.column + 4 * (own.y + j * LANES_N); }

uint stage_start = 0;

void share_next_slice(Source a, Source b) {
    if (STAGES == 2) stage_start = STAGE_QUADS - stage_start;
    else barrier();
    share_slice(a, b, stage_start);
    barrier();
}

// Each row is loaded while the one before is multiplied. The last is in registers, so its products
// can hide the wait for the next slice.
void multiply_unrolled(Source a, Source b, uvec2 own) {
    [[unroll]] for (uint row = 0; row + 1 < SLICE_ROWS; row++) {
        load_fragments(own, stage_start, row + 1, (row + 1) % 2);
        multiply_fragments(row % 2);
    }
    share_next_slice(a, b);
    load_fragments(own, stage_start, 0, 0);
    multiply_fragments(1);
}

void multiply_rolled(Source a, Source b, uvec2 own) {
    [[dont_unroll]] for (uint row = 0; row < SLICE_ROWS; row++) {
        load_fragments(own, stage_start, row, 0);
        multiply_fragments(0);
    }
    share_next_slice(a, b);
}

// The hook stands only once, in a loop. Each turn picks its sums by constant indices, which keeps them
// in registers: a block, or one row of a block if the result is not wide.
void store_through_hook(Tile tile, uvec2 own) {
    const Epilogue to = epilogue();
    const uint together = to.wide ? 4 : 1;
    [[dont_unroll]] for (uint first = 0; first < THREAD_M * BLOCKS_N; first += together) {
        real4 quads[4] = real4[4](real4(0), real4(0), real4(0), real4(0));
        [[unroll]] for (uint each = 0; each < THREAD_M * BLOCKS_N; each += together)
            [[dont_flatten]] if (each == first)
                [[unroll]] for (uint i = 0; i < together; i++)
                    quads[i] = sums[(each % THREAD_M + i) * BLOCKS_N + each / THREAD_M];
        const uint row = row_of(tile, own, first % THREAD_M), column = column_of(tile, own, first / THREAD_M);
        [[unroll]] for (uint i = 0; i < 4; i++)
            store_sums(to, i, sums_at(tile, row + (to.wide ? i : 0), column + (to.wide ? 0 : i),
                                      to.wide ? quads[i] : real4(quads[0][i])));
        store_waiting(to);
    }
}

// Only a folded shader may ask for this: NVIDIA's compiler otherwise takes over 20 s for it.
#ifdef STORES_TOGETHER
void store_blocks_together(Tile tile, uvec2 own) {
    const uint parts = epilogue().wide ? 1 : 4, count = THREAD_M * BLOCKS_N * parts;
    const uint together = count % MOST_WAITING == 0 ? MOST_WAITING : 4;
    [[unroll]] for (uint first = 0; first < count; first += together) {
        [[unroll]] for (uint i = first; i < first + together; i++) {
            const uint quad = i / parts;
            waiting[i - first] = sums_at(tile, row_of(tile, own, quad / BLOCKS_N), column_of(tile, own, quad % BLOCKS_N) + i % parts,
                                         parts == 1 ? sums[quad] : real4(sums[quad][i % parts]));
        }
        store_together(epilogue(), together);
    }
}
#endif

#ifdef REDUCES_ROWS
void reduce_own_row(Tile tile, uvec2 own, uint i) {
    real4 quads[BLOCKS_N];
    [[unroll]] for (uint each = 0; each < THREAD_M; each++)
        [[dont_flatten]] if (each == i || each == 0)
            [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) quads[j] = sums[each * BLOCKS_N + j];
    reduce_row(tile, row_of(tile, own, i), column_of(tile, own, 0) / 4, quads);
}
#endif

// Picking a row costs a move for each sum, which is more than a short hook does.
void reduce_through_hook(Tile tile, uvec2 own) {
#ifdef REDUCES_ROWS
    if (HOOK_IS_SHORT) [[unroll]] for (uint i = 0; i < THREAD_M; i++) reduce_own_row(tile, own, i);
    else [[dont_unroll]] for (uint i = 0; i < THREAD_M; i++) reduce_own_row(tile, own, i);
#endif
}

void transpose_blocks() {
    [[unroll]] for (uint block = 0; block < BLOCKS_M * BLOCKS_N; block++) {
        const uint first = block / BLOCKS_N * 4 * BLOCKS_N + block % BLOCKS_N;
        const real4 a = sums[first], b = sums[first + BLOCKS_N], c = sums[first + 2 * BLOCKS_N], d = sums[first + 3 * BLOCKS_N];
        [[unroll]] for (uint i = 0; i < 4; i++) sums[first + i * BLOCKS_N] = real4(a[i], b[i], c[i], d[i]);
    }
}

void main() {
    if (gate_is_shut()) return;
    const Tile tile = locate(group_index());
    const Source a = source_a(tile), b = source_b(tile);
    const uint index = HOOK_REDUCES ? invocation_index() : gl_LocalInvocationID.x;
    const uint team = index / 32, lane = index % 32;
    const uint teams_across = TILE_N / (LANES_N * THREAD_N);
    const uvec2 own = uvec2(team / teams_across * (LANES_M * BLOCKS_M) + lane / LANES_N,
                            team % teams_across * (LANES_N * BLOCKS_N) + lane % LANES_N);

    [[unroll]] for (uint i = 0; i < THREAD_M * BLOCKS_N; i++) sums[i] = real4(0);
    fetch_slice(a, b, 0);
    share_slice(a, b, stage_start);
    barrier();
    if (!ROLLED) load_fragments(own, stage_start, 0, 0);

    [[dont_unroll]] for (uint next_slice = TILE_K; next_slice < tile.depth + TILE_K; next_slice += TILE_K) {
        if (next_slice < tile.depth) fetch_slice(a, b, next_slice);
        if (ROLLED) multiply_rolled(a, b, own);
        else multiply_unrolled(a, b, own);
    }

#ifdef TRANSPOSES_BLOCKS
    if (TRANSPOSES_BLOCKS) transpose_blocks();
#endif
    if (HOOK_REDUCES) reduce_through_hook(tile, own);
    else if (HAS_OUTPUT_HOOK) store_through_hook(tile, own);
#ifdef STORES_TOGETHER
    else if (epilogue().has_addend || (epilogue().wide && HAS_INNER_HOOK)) store_blocks_together(tile, own);
#endif
    else
        [[unroll]] for (uint i = 0; i < THREAD_M; i++)
            [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
                store_quad(tile, row_of(tile, own, i), column_of(tile, own, j), sums[i * BLOCKS_N + j], 4);
}
