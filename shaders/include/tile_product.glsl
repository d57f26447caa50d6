// The product of one tile, as a shader's main function. The shader includes tile_slices.glsl, and
// says how a tile is located, how its slices are fetched and shared, and how a quad is stored.

// `own` is this invocation's first block within the tile, in quads: (down, across).
void load_fragments(uvec2 own, uint stage_start, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_fragments[k % 2 * BLOCKS_M + i] =
            slices[stage_start + own.x + (k * A_PITCH + i * LANES_M)];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_fragments[k % 2 * BLOCKS_N + j] =
            slices[stage_start + own.y + (B_START + k * B_PITCH + j * LANES_N)];
}

// The columns go back and forth, so that each product shares a factor with the one before.
// NVIDIA's GPUs keep that at hand, and so read one register less.
void multiply_fragments(uint k) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint step = 0; step < THREAD_N; step++) {
            const uint j = i % 2 == 0 ? step : THREAD_N - 1 - step, at = i * BLOCKS_N + j / 4;
            sums[at][j % 4] = fma(a_fragments[k % 2 * BLOCKS_M + i / 4][i % 4],
                                  b_fragments[k % 2 * BLOCKS_N + j / 4][j % 4], sums[at][j % 4]);
        }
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
    uint stage_start = 0;
    fetch_slice(a, b, 0);
    share_slice(a, b, stage_start);
    barrier();
    load_fragments(own, stage_start, 0);

    for (uint next_slice = TILE_K; next_slice < tile.depth + TILE_K; next_slice += TILE_K) {
        if (next_slice < tile.depth) fetch_slice(a, b, next_slice);
        [[unroll]] for (uint k = 0; k + 1 < TILE_K; k++) {
            load_fragments(own, stage_start, k + 1);
            multiply_fragments(k);
        }
        // The last k is in registers, so its products can hide the wait for the next slice.
        if (STAGES == 2) stage_start = STAGE_QUADS - stage_start;
        else barrier();
        share_slice(a, b, stage_start);
        barrier();
        load_fragments(own, stage_start, 0);
        multiply_fragments(TILE_K - 1);
    }

    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            store_quad(tile, tile.row + 4 * (own.x + i / 4 * LANES_M) + i % 4,
                       tile.column + 4 * (own.y + j * LANES_N), sums[i * BLOCKS_N + j], 4);
}
