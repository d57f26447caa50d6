// The product of one tile on matrix units, as a shader's main function. The shader declares PREFETCH,
// and says how a tile is located, how a unit of a slice is fetched and decoded, and where sums belong.
//
// Slices travel from global memory to registers, from there to shared memory, and from there into
// fragments, each step while the fragments before are multiplied.
//
//   STAGES       slices held in shared memory: with 2, a slice costs one barrier and not two
//   PREFETCH     slices on their way from global memory. With 2, the workgroup's halves take turns
//                to fetch them: with two sets of registers each, NVIDIA's compiler waits for both
//   SUBGROUPS_K  subgroups that share a panel, each with a part of every slice
//   ROLLED       k is a loop that loads each fragment when it is needed, and takes few registers
//   WAVE         if not 0, only the tiles after the last whole wave of so many have their k split
layout(constant_id = 28) const uint STAGES = 1;
layout(constant_id = 30) const uint SUBGROUPS_K = 1;
layout(constant_id = 31) const bool ROLLED = false;
layout(constant_id = 33) const uint WAVE = 0;

vec4 unscaled(vec4 sums, uvec2 position) {
    return sums;
}

#include "product/fragment_sums.glsl"

const uint A_LOADS = (TILE_M * TILE_K / 8 + LOADERS - 1) / LOADERS;
const uint B_LOADS = (TILE_N * TILE_K / 8 + LOADERS - 1) / LOADERS;

uvec4 a_fetched[A_LOADS], b_fetched[B_LOADS];
FragmentA a_now[BLOCKS_M], a_next[BLOCKS_M];
FragmentB b_now[BLOCKS_N], b_next[BLOCKS_N];

void fetch_slice(Source a, Source b, uint slice_start) {
    if (slice_start > 0 && slice_start >= a.depth) return;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) a_fetched[i] = fetch_own_unit(a, i, slice_start);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) b_fetched[i] = fetch_own_unit(b, i, slice_start);
}

void share_unit(Source source, uint load, uint start, uvec4 fetched) {
    const Unit unit = own_unit(source, load);
    if (unit.exists) units[start + unit.place] = decoded(source, fetched);
}

uint own_team() {
    return TEAMS == 1 ? 0 : gl_LocalInvocationID.x / LOADERS;
}

// A team's registers are then free for its next slice.
void share_slice(Source a, Source b, uint slice_start, uint stage_start) {
    if (own_team() != slice_start / TILE_K % TEAMS) return;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) share_unit(a, i, stage_start, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        share_unit(b, i, stage_start + slice_units(a), b_fetched[i]);
    if (TEAMS > 1) fetch_slice(a, b, slice_start + TEAMS * TILE_K);
}

// `own` is where this subgroup's lines start within a stage: (of a, of b).
void load_next(Source a, Source b, uvec2 own, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_next[i] = shared_a(a, own.x, i * FRAGMENT_M, k);
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_next[j] = shared_b(b, own.y, j * FRAGMENT_N, k);
}

void take_next() {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) a_now[i] = a_next[i];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++) b_now[j] = b_next[j];
}

void multiply_rows(uint first, uint end) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            if (i >= first && i < end)
                sums[i * BLOCKS_N + j] = coopMatMulAdd(a_now[i], b_now[j], sums[i * BLOCKS_N + j]);
}

// The last fragments of a slice are in registers. The products of these rows of them hide the
// stores of the next slice, and the rest the loads of its first fragments.
const uint EARLY_ROWS = TEAMS == 1 ? BLOCKS_M - 1 : 0;

uint stage_start = 0;

void enter_next_stage(Source a, Source b) {
    if (STAGES == 2) stage_start = slice_units(a) + slice_units(b) - stage_start;
    else barrier();
}

void multiply_rolled(Source a, Source b, uvec2 own, uint next_slice) {
    [[dont_unroll]] for (uint k = 0; k < TILE_K / SUBGROUPS_K; k += FRAGMENT_K) {
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            b_now[j] = shared_b(b, own.y + stage_start, j * FRAGMENT_N, k);
        [[unroll]] for (uint i = 0; i < BLOCKS_M; i++) {
            a_now[i] = shared_a(a, own.x + stage_start, i * FRAGMENT_M, k);
            [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
                sums[i * BLOCKS_N + j] = coopMatMulAdd(a_now[i], b_now[j], sums[i * BLOCKS_N + j]);
        }
    }
    enter_next_stage(a, b);
    share_slice(a, b, next_slice, stage_start);
    barrier();
}

void multiply_unrolled(Source a, Source b, uvec2 own, uint next_slice) {
    [[unroll]] for (uint k = FRAGMENT_K; k < TILE_K / SUBGROUPS_K; k += FRAGMENT_K) {
        take_next();
        load_next(a, b, own + stage_start, k);
        multiply_rows(0, BLOCKS_M);
    }
    take_next();
    enter_next_stage(a, b);
    share_slice(a, b, next_slice, stage_start);
    multiply_rows(0, EARLY_ROWS);
    barrier();
    load_next(a, b, own + stage_start, 0);
    multiply_rows(EARLY_ROWS, BLOCKS_M);
}

uint whole_tiles() {
    return WAVE == 0 ? 0 : own_splits().tiles / max(WAVE, 1) * WAVE;
}

// The workgroups are numbered through the whole tiles, then through the others, and then through their splits.
Tile own_tile() {
    if (WAVE == 0) return locate(group_index());
    const uint whole = whole_tiles(), all = own_splits().tiles, later = max(group_index(), whole) - whole;
    Tile tile = locate(group_index() + later / (all - whole) * whole);
    if (group_index() < whole) tile.depth = own_splits().depth;
    return tile;
}

// Each split leaves its fragments in memory, and the last to finish adds up all, in their order.
bool add_up_splits(Splits of) {
    const uint own_group = group_index() - whole_tiles();
    of.tiles -= whole_tiles();
    const uint count = BLOCKS_M * BLOCKS_N, quads = FRAGMENT_M * FRAGMENT_N / 4, group_quads = WORKGROUP / SUBGROUP * count * quads;
    const uint tile = own_group % of.tiles, in_flight = count > 8 ? 1 : count > 4 ? 2 : 4;
    Parts own = Parts(word_address(of.parts, int(4 * (own_group * group_quads + gl_SubgroupID * count * quads))));
    [[unroll]] for (uint i = 0; i < count; i++)
        coopMatStore(sums[i], own.quads, i * quads, FRAGMENT_N / 4, gl_CooperativeMatrixLayoutRowMajor);
    if (!is_last_to_finish(of.counters, tile, of.count)) return false;
    clear_sums();
    [[dont_unroll]] for (uint first = 0; first < of.count; first += in_flight)
        [[unroll]] for (uint split = 0; split < in_flight; split++) {
            const uint group = min(first + split, of.count - 1) * of.tiles + tile;
            Parts each = Parts(word_address(of.parts, int(4 * (group * group_quads + gl_SubgroupID * count * quads))));
            [[unroll]] for (uint i = 0; i < count; i++) {
                FragmentC part;
                coopMatLoad(part, each.quads, i * quads, FRAGMENT_N / 4, gl_CooperativeMatrixLayoutRowMajor);
                if (first + split < of.count) sums[i] += part;
            }
        }
    return true;
}

void main() {
    const Tile tile = own_tile(), panel = own_panel(tile);
    const Source a = source_a(tile), b = source_b(tile);
    const uint own_k = own_part_of_k() * (TILE_K / SUBGROUPS_K);
    const uvec2 own = uvec2(place_of(a, panel.row - tile.row, own_k),
                            slice_units(a) + place_of(b, panel.column - tile.column, own_k));
    fetch_slice(a, b, own_team() * TILE_K);
    clear_sums();
    share_slice(a, b, 0, 0);
    barrier();
    if (!ROLLED) load_next(a, b, own, 0);

    uint next_slice = 0;
    [[dont_unroll]] do {
        next_slice += TILE_K;
        if (TEAMS == 1) fetch_slice(a, b, next_slice);
        if (ROLLED) multiply_rolled(a, b, own, next_slice);
        else multiply_unrolled(a, b, own, next_slice);
    } while (next_slice < tile.depth);
    if (!FINISHES_SPLITS || group_index() < whole_tiles()) barrier();
    else if (!add_up_splits(own_splits())) return;
    if (ROLLED || HAS_OUTPUT_HOOK) store_fragments_rolled(panel);
    else store_fragments(panel);
}
