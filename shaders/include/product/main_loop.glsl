// The product of one tile, as a shader's main function. The shader includes slices.glsl, and says
// how a tile is located, how its slices are fetched and shared, and how a quad is stored.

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

void main() {
    if (gate_is_shut()) return;
    const Tile tile = locate(group_index());
    const Source a = source_a(tile), b = source_b(tile);
    const uint team = gl_LocalInvocationID.x / 32, lane = gl_LocalInvocationID.x % 32;
    const uint teams_across = TILE_N / (LANES_N * THREAD_N);
    const uvec2 own = uvec2(team / teams_across * (LANES_M * BLOCKS_M) + lane / LANES_N,
                            team % teams_across * (LANES_N * BLOCKS_N) + lane % LANES_N);

    [[unroll]] for (uint i = 0; i < THREAD_M * BLOCKS_N; i++) sums[i] = real4(0);
    fetch_slice(a, b, 0);
    share_slice(a, b, stage_start);
    barrier();
    if (!ROLLED) load_fragments(own, stage_start, 0, 0);

    for (uint next_slice = TILE_K; next_slice < tile.depth + TILE_K; next_slice += TILE_K) {
        if (next_slice < tile.depth) fetch_slice(a, b, next_slice);
        if (ROLLED) multiply_rolled(a, b, own);
        else multiply_unrolled(a, b, own);
    }

    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            store_quad(tile, tile.row + 4 * (own.x + i / 4 * LANES_M) + i % 4,
                       tile.column + 4 * (own.y + j * LANES_N), sums[i * BLOCKS_N + j], 4);
}
