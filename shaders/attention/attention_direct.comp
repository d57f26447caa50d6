// Attention for a few rows, whose time is that of reading the keys and values once.
//
// A team of neighbouring invocations takes every so many keys, and keeps a running softmax of its own.
// Each of its lanes has some units of 16 bytes of every vector. The teams then merge in shared memory, and
// the splits in the last workgroup to finish.
//
//   LANES     invocations of a team, which add up a score by shuffles
//   PREFETCH  keys that each team has in flight
//
// Builds: 16 32
// Folded
#version 450
#include "shuffles.glsl"
#include "attention/attention.glsl"
#include "attention/parts.glsl"

layout(constant_id = 20) const uint LANES = 1;
layout(constant_id = 21) const uint PREFETCH = 1;
layout(constant_id = 22) const uint ROWS_AT_ONCE = 1;  // that shared memory holds
layout(constant_id = 23) const bool MERGES_SPLITS = false;

const uint TEAMS = WORKGROUP / LANES, UNIT_QUADS = ELEMENT_BITS == 16 ? 2 : 1, UNIT = 4 * UNIT_QUADS;
const uint FIRST_UNITS = (DEPTH + UNIT * LANES - 1) / (UNIT * LANES);
const uint SECOND_UNITS = (WIDTH + UNIT * LANES - 1) / (UNIT * LANES);
const uint FIRST_QUADS = FIRST_UNITS * UNIT_QUADS, SECOND_QUADS = SECOND_UNITS * UNIT_QUADS;

shared vec4 team_parts[ROWS_AT_ONCE * TEAMS * PART_QUADS];

vec4 queries[TILE_M * FIRST_QUADS], sums[TILE_M * SECOND_QUADS];
float largest[TILE_M], totals[TILE_M];
uvec4 keys[PREFETCH * FIRST_UNITS], values[PREFETCH * SECOND_UNITS];

vec4 quad_of(uvec4 unit, uint quad) {
    return widen(quad % UNIT_QUADS == 0 ? unit : unit.zwzw, TYPE, true);
}

uint column_of(uint lane, uint quad) {
    return (quad / UNIT_QUADS * LANES + lane) * UNIT + quad % UNIT_QUADS * 4;
}

float product_of(uint row, uint key) {
    vec4 parts = vec4(0);
    [[unroll]] for (uint j = 0; j < FIRST_QUADS; j++)
        parts = fma(queries[row * FIRST_QUADS + j], quad_of(keys[key * FIRST_UNITS + j / UNIT_QUADS], j), parts);
    float sum = (parts.x + parts.y) + (parts.z + parts.w);
    [[unroll]] for (uint apart = 1; apart < LANES; apart *= 2) sum += subgroupShuffleXor(sum, apart);
    return sum;
}

void take_keys(Tile tile, uint row, uint first_key) {
    float scores[PREFETCH];
    const float before = largest[row];
    [[unroll]] for (uint i = 0; i < PREFETCH; i++) {
        scores[i] = score_of(tile, false, tile.row + row, first_key + i * TEAMS, product_of(row, i));
        largest[row] = max(largest[row], scores[i]);
    }
    const float correction = exp(before - largest[row]);
    totals[row] *= correction;
    [[unroll]] for (uint j = 0; j < SECOND_QUADS; j++) sums[row * SECOND_QUADS + j] *= correction;
    [[unroll]] for (uint i = 0; i < PREFETCH; i++) {
        const float weight = exp(scores[i] - largest[row]);
        totals[row] += weight;
        [[unroll]] for (uint j = 0; j < SECOND_QUADS; j++)
            sums[row * SECOND_QUADS + j] += weight * quad_of(values[i * SECOND_UNITS + j / UNIT_QUADS], j);
    }
}

void share_row(uint row, uint team, uint lane) {
    const uint start = (row % ROWS_AT_ONCE * TEAMS + team) * PART_QUADS;
    [[unroll]] for (uint j = 0; j < SECOND_QUADS; j++)
        if (column_of(lane, j) < WIDTH) team_parts[start + column_of(lane, j) / 4] = sums[row * SECOND_QUADS + j];
    if (lane == 0) team_parts[start + PART_QUADS - 1] = vec4(largest[row], totals[row], 0, 0);
}

Part merged_teams(uint row, uint quad) {
    const uint first = row * TEAMS * PART_QUADS;
    Part all = NO_PART;
    [[unroll]] for (uint team = 0; team < TEAMS; team++)
        all.largest = max(all.largest, team_parts[first + team * PART_QUADS + PART_QUADS - 1].x);
    [[unroll]] for (uint team = 0; team < TEAMS; team++) {
        const vec4 outcome = team_parts[first + team * PART_QUADS + PART_QUADS - 1];
        const float factor = exp(outcome.x - all.largest);
        all.sums += factor * team_parts[first + team * PART_QUADS + quad];
        all.total += factor * outcome.y;
    }
    return all;
}

// One split needs no parts, unless a second dispatch is to merge them.
bool leaves_parts() {
    return SPLITS_KEYS && (!MERGES_SPLITS || push.splits > 1);
}

void store_part(Tile tile, uint row, uint quad, Part part) {
    const uint index = line_index(tile, false, row);
    if (leaves_parts()) {
        Parts own = Parts(element_address(push.statistics, 4 * int(first_quad_of_part(index, tile.split)), F32));
        own.quads[quad] = part.sums;
        if (quad == 0) own.quads[PART_QUADS - 1] = vec4(part.largest, part.total, 0, 0);
    } else {
        store_whole(index, quad, part);
    }
}

#define FOR_QUADS(i, first_row, rows) \
    [[dont_unroll]] for (uint i = invocation_index(); i < min(rows, row_count() - min(first_row, row_count())) * (WIDTH / 4); i += WORKGROUP)

void main() {
    const Tile tile = locate(group_index());
    const uint team = invocation_index() / LANES, lane = invocation_index() % LANES;
    [[unroll]] for (uint row = 0; row < TILE_M; row++) {
        largest[row] = LOWEST;
        totals[row] = 0;
        [[unroll]] for (uint j = 0; j < SECOND_QUADS; j++) sums[row * SECOND_QUADS + j] = vec4(0);
        [[unroll]] for (uint j = 0; j < FIRST_QUADS; j++)
            queries[row * FIRST_QUADS + j] = widen(fetch_quad(tile, vectors_at(tile, false, false, tile.row), row, column_of(lane, j)), TYPE, true);
    }

    [[dont_unroll]] for (uint first = tile.first; first < tile.end; first += TILE_K) {
        [[unroll]] for (uint i = 0; i < PREFETCH * FIRST_UNITS; i++)
            keys[i] = fetch_unit(tile, vectors_at(tile, true, false, first), team + i / FIRST_UNITS * TEAMS, column_of(lane, i % FIRST_UNITS * UNIT_QUADS));
        [[unroll]] for (uint i = 0; i < PREFETCH * SECOND_UNITS; i++)
            values[i] = fetch_unit(tile, vectors_at(tile, true, true, first), team + i / SECOND_UNITS * TEAMS, column_of(lane, i % SECOND_UNITS * UNIT_QUADS));
        [[unroll]] for (uint row = 0; row < TILE_M; row++) take_keys(tile, row, first + team);
    }

    [[dont_unroll]] for (uint first = 0; first < TILE_M; first += ROWS_AT_ONCE) {
        if (ROWS_AT_ONCE < TILE_M) barrier();
        [[unroll]] for (uint row = 0; row < TILE_M; row++)
            if (row - row % ROWS_AT_ONCE == first) share_row(row, team, lane);
        barrier();
        FOR_QUADS(i, tile.row + first, ROWS_AT_ONCE)
            store_part(tile, tile.row + first + i / (WIDTH / 4), i % (WIDTH / 4), merged_teams(i / (WIDTH / 4), i % (WIDTH / 4)));
    }

    if (MERGES_SPLITS && push.splits > 1) {
        const uint counter = (tile.batch * push.heads + tile.head) * ceil_div(row_count(), TILE_M) + tile.row / TILE_M;
        if (is_last_to_finish(push.dy, counter, push.splits))
            FOR_QUADS(i, tile.row, TILE_M) {
                const uint index = line_index(tile, false, tile.row + i / (WIDTH / 4));
                store_whole(index, i % (WIDTH / 4), merged_splits(index, i % (WIDTH / 4)));
            }
    }
}
