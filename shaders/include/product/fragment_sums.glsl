// A subgroup's fragments of sums, and their way out. Nobody knows which invocation holds which
// element, so they pass through shared memory, STORED_BLOCKS side by side at a time.
// There too the sums of SUBGROUPS_K subgroups meet, if these shared a panel and divided its k.
// The shader defines SUBGROUPS_K and `unscaled` first.
layout(constant_id = 27) const uint STORED_BLOCKS = 1;

const uint PANELS = TILE_M / PANEL_M * SUBGROUPS_N;

FragmentC sums[BLOCKS_M * BLOCKS_N];

void clear_sums() {
    [[unroll]] for (uint i = 0; i < BLOCKS_M * BLOCKS_N; i++) sums[i] = FragmentC(0);
}

uint own_part_of_k() {
    return SUBGROUPS_K == 1 ? 0 : gl_SubgroupID / PANELS;
}

uint own_panel_index() {
    return gl_SubgroupID - own_part_of_k() * PANELS;
}

void wait_for_panel() {
    if (SUBGROUPS_K == 1) wait_for_subgroup();
    else barrier();
}

const uint STORED_COLUMNS = STORED_BLOCKS * FRAGMENT_N, STORED_PITCH = STORED_COLUMNS / 4 + 2;
const uint STORE_WIDTH = WIDE_C ? 4 : 1, STORES_IN_ROW = STORED_COLUMNS / STORE_WIDTH;
const uint STORES = FRAGMENT_M * STORES_IN_ROW, STORED_UNITS = FRAGMENT_M * STORED_PITCH;
const uint STORERS = SUBGROUPS_K * SUBGROUP, TURNS = (STORES + STORERS - 1) / STORERS;
layout(constant_id = 32) const uint SLOTS = 1;  // that wait to be stored together
const uint TURNS_AT_ONCE = HAS_OUTPUT_HOOK ? OUTPUT_SLOTS : SLOTS < TURNS ? SLOTS : TURNS;

vec4 stored_sums(uint place, uint column) {
    return uintBitsToFloat(WIDE_C ? units[place] : uvec4(units[place][column % 4]));
}

// `corner` is where the stored blocks start within the panel.
Sums take_from_shared(Tile panel, uint start, uvec2 corner, uint turn, bool is_inside) {
    const uint own = own_part_of_k() * SUBGROUP + gl_SubgroupInvocationID;
    const uint index = turn * STORERS + own;
    const bool has_turn = STORES % (STORERS * TURNS_AT_ONCE) == 0 || index < STORES;
    uvec2 at = uvec2(index / STORES_IN_ROW, index % STORES_IN_ROW);
    if (STORERS % STORES_IN_ROW == 0)
        at = uvec2(own / STORES_IN_ROW + turn * (STORERS / STORES_IN_ROW), own % STORES_IN_ROW);
    if (STORES_IN_ROW % STORERS == 0)
        at = uvec2(turn * STORERS / STORES_IN_ROW, turn * STORERS % STORES_IN_ROW + own);
    at = uvec2(has_turn ? at.x : 0, at.y * STORE_WIDTH);
    const uint place = start + at.x * STORED_PITCH + at.y / 4;
    vec4 quad = stored_sums(place, at.y);
    [[unroll]] for (uint part = 1; part < SUBGROUPS_K; part++)
        quad += stored_sums(place + part * PANELS * STORED_UNITS, at.y);
    at += corner;
    Sums sums = sums_at(panel, panel.row + at.x, panel.column + at.y, unscaled(quad, at));
    sums.exist = has_turn && (is_inside || sums.exist);
    return sums;
}

void take_turns(Tile panel, uint start, uvec2 corner, uint first, bool is_inside) {
    [[unroll]] for (uint slot = 0; slot < TURNS_AT_ONCE; slot++)
        waiting[slot] = take_from_shared(panel, start, corner, first + slot, is_inside);
    if (HAS_OUTPUT_HOOK) store_waiting(epilogue());
    else store_together(epilogue(), TURNS_AT_ONCE);
}

// A panel inside c stores without a test. Narrow subgroups are a CPU's, which gains nothing from that and
// compiles it slowly.
void store_blocks(Tile panel, uint start, uvec2 corner, bool may_unroll) {
    if (may_unroll && SUBGROUP >= 16 && is_in_c(panel.row + PANEL_M - 1, panel.column + PANEL_N - 1))
        [[unroll]] for (uint turn = 0; turn < TURNS; turn += TURNS_AT_ONCE) take_turns(panel, start, corner, turn, true);
    else
        [[dont_unroll]] for (uint turn = 0; turn < TURNS; turn += TURNS_AT_ONCE) take_turns(panel, start, corner, turn, false);
}

void share_blocks(uint first) {
    [[unroll]] for (uint block = 0; block < STORED_BLOCKS; block++)
        coopMatStore(sums[first + block], units, gl_SubgroupID * STORED_UNITS + block * FRAGMENT_N / 4,
                     STORED_PITCH, gl_CooperativeMatrixLayoutRowMajor);
}

void store_shared_blocks(Tile panel, uint first, bool may_unroll) {
    wait_for_panel();
    store_blocks(panel, own_panel_index() * STORED_UNITS,
                 uvec2(first / BLOCKS_N * FRAGMENT_M, first % BLOCKS_N * FRAGMENT_N), may_unroll);
    wait_for_panel();
}

// `panel` is the tile, moved to this subgroup's first sum.
void store_fragments(Tile panel) {
    [[unroll]] for (uint first = 0; first < BLOCKS_M * BLOCKS_N; first += STORED_BLOCKS) {
        share_blocks(first);
        store_shared_blocks(panel, first, true);
    }
}

// Mesa unrolls no loop that holds another, and would then keep the sums in memory. Here every index
// into them is a constant anyway.
void store_fragments_rolled(Tile panel) {
    [[dont_unroll]] for (uint first = 0; first < BLOCKS_M * BLOCKS_N; first += STORED_BLOCKS) {
        [[unroll]] for (uint each = 0; each < BLOCKS_M * BLOCKS_N; each += STORED_BLOCKS)
            if (each == first) share_blocks(each);
        store_shared_blocks(panel, first, false);
    }
}

Tile own_panel(Tile tile) {
    tile.row += own_panel_index() / SUBGROUPS_N * PANEL_M;
    tile.column += own_panel_index() % SUBGROUPS_N * PANEL_N;
    return tile;
}
