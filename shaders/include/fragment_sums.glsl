// A subgroup's fragments of sums, and their way out. Nobody knows which invocation holds which
// element, so they pass through shared memory, STORED_BLOCKS side by side at a time.
// The shader defines `unscaled` first.
layout(constant_id = 28) const uint STORED_BLOCKS = 1;

FragmentC sums[BLOCKS_M * BLOCKS_N];

void clear_sums() {
    [[unroll]] for (uint i = 0; i < BLOCKS_M * BLOCKS_N; i++) sums[i] = FragmentC(0);
}

void wait_for_subgroup() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

const uint STORED_COLUMNS = STORED_BLOCKS * FRAGMENT_N, STORED_PITCH = STORED_COLUMNS / 4 + 2;
const uint STORE_WIDTH = WIDE_C ? 4 : 1, STORES_IN_ROW = STORED_COLUMNS / STORE_WIDTH;
const uint STORES = FRAGMENT_M * STORES_IN_ROW;

// Narrow subgroups are a CPU's, which gains nothing from unrolling and compiles it slowly.
const uint STORES_AT_ONCE = SUBGROUP < 16 ? 1 : 2 * STORED_BLOCKS;

void store_from_shared(Tile panel, uint start, uvec2 corner, uint first) {
    const uint index = first + gl_SubgroupInvocationID;
    if (STORES % (STORES_AT_ONCE * SUBGROUP) != 0 && index >= STORES) return;
    const uint row = index / STORES_IN_ROW, column = index % STORES_IN_ROW * STORE_WIDTH;
    const uint place = start + row * STORED_PITCH + column / 4;
    const vec4 quad = uintBitsToFloat(WIDE_C ? units[place] : uvec4(units[place][column % 4]));
    const uvec2 own = corner + uvec2(row, column);
    store_sums(panel, panel.row + own.x, panel.column + own.y, unscaled(quad, own));
}

// `panel` is the tile, moved to this subgroup's first sum.
void store_fragments(Tile panel) {
    const uint start = gl_SubgroupID * FRAGMENT_M * STORED_PITCH;
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j += STORED_BLOCKS) {
            [[unroll]] for (uint block = 0; block < STORED_BLOCKS; block++)
                coopMatStore(sums[i * BLOCKS_N + j + block], units, start + block * FRAGMENT_N / 4,
                             STORED_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            wait_for_subgroup();
            [[dont_unroll]] for (uint first = 0; first < STORES; first += STORES_AT_ONCE * SUBGROUP)
                [[unroll]] for (uint turn = 0; turn < STORES_AT_ONCE; turn++)
                    store_from_shared(panel, start, uvec2(i * FRAGMENT_M, j * FRAGMENT_N), first + turn * SUBGROUP);
            wait_for_subgroup();
        }
    }
}

Tile own_panel(Tile tile) {
    tile.row += gl_SubgroupID / SUBGROUPS_N * PANEL_M;
    tile.column += gl_SubgroupID % SUBGROUPS_N * PANEL_N;
    return tile;
}
