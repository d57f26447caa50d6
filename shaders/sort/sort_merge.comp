// Sorts rows that fit in a workgroup, in one pass over memory.
//
// A row has a power of two of lanes, and the rest of the workgroup takes other rows. Each lane
// sorts its own items, and then runs are merged in pairs: a lane finds by bisection where its part
// of the merged run begins in the two, and merges that part alone. Equal keys never trade places.
//
//   ITEMS  keys for each invocation
#version 450
#include "sort_keys.glsl"

layout(constant_id = 4) const bool WRITES_KEYS = true;
layout(constant_id = 5) const uint ORDER_WORDS = 0;  // of an index written; 0 for none

layout(push_constant) uniform Push {
    uvec2 keys_in, keys_out, order_out;
    uint first_group;
    uint row_length, rows;
    uint lane_bits;  // a row has 1 << lane_bits lanes
    uint flip;
} push;

// A merge looks one key past the end.
const uint PLANE = TILE + 1;
shared uint stage[IS_WIDE ? 2 * PLANE : PLANE];

uvec2 keys[ITEMS];
uint origins[ITEMS];  // where on the stage each key began

void put(uint place, uvec2 key) {
    stage[place] = key.x;
    if (IS_WIDE) stage[PLANE + place] = key.y;
}

uvec2 get(uint place) {
    uvec2 key = uvec2(stage[place], 0);
    if (IS_WIDE) key.y = stage[PLANE + place];
    return key;
}

bool is_below(uvec2 a, uvec2 b) {
    return IS_WIDE && a.y != b.y ? a.y < b.y : a.x < b.x;
}

void sort_own_items() {
    [[unroll]] for (uint sweep = 0; sweep < ITEMS; sweep++)
        [[unroll]] for (uint pair = 0; pair < ITEMS / 2; pair++) {
            const uint i = 2 * pair + sweep % 2;
            const uvec2 a = keys[i], b = keys[i + 1];
            const uint from_a = origins[i], from_b = origins[i + 1];
            const bool trade = is_below(b, a);
            keys[i] = trade ? b : a;
            keys[i + 1] = trade ? a : b;
            origins[i] = trade ? from_b : from_a;
            origins[i + 1] = trade ? from_a : from_b;
        }
}

// Merges pairs of sorted runs of `lanes` lanes each.
void merge_runs(uint lanes) {
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) put(blocked(i), keys[i]);
    barrier();
    const uint run = lanes * ITEMS, start = (gl_LocalInvocationID.x & ~(2 * lanes - 1)) * ITEMS;
    const uint middle = start + run, end = middle + run;
    // The places of the two next keys add up to `sum`.
    const uint sum = blocked(0) + middle;
    uint left = max(sum, start + end) - end, left_limit = min(blocked(0), middle);
    while (left < left_limit) {
        const uint probe = (left + left_limit) / 2;
        if (is_below(get(sum - 1 - probe), get(probe))) left_limit = probe;
        else left = probe + 1;
    }
    uint right = sum - left, sources[ITEMS];
    uvec2 a = get(left), b = get(right);
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const bool prefers_right = is_below(b, a);
        const bool takes_right = right < end && (left >= middle || prefers_right);
        keys[i] = takes_right ? b : a;
        sources[i] = takes_right ? right : left;
        const uvec2 next = get(sources[i] + 1);
        a = takes_right ? a : next;
        b = takes_right ? next : b;
        left += uint(!takes_right);
        right += uint(takes_right);
    }
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) stage[blocked(i)] = origins[i];
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) origins[i] = stage[sources[i]];
}

uint rows_here;

// The element for a place on the stage, from the workgroup's first. False for the padding.
bool find_element(uint place, out uint element, out uint row_start) {
    const uint row = place / ITEMS >> push.lane_bits;
    row_start = row * (ITEMS << push.lane_bits);
    element = row * push.row_length + place - row_start;
    const bool is_in_row = place - row_start < push.row_length;
    return row < rows_here && is_in_row;
}

// Padding takes the largest key, and so stays last.
void stage_elements(uvec2 tile, bool as_keys) {
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        uint element, row_start;
        const bool exists = find_element(striped(i), element, row_start);
        keys[i] = load_near(tile, exists ? element : 0, IN_SIZE);
        if (as_keys) keys[i] = exists ? key_of(keys[i], push.flip) : uvec2(~0u);
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) put(striped(i), keys[i]);
    barrier();
}

void main() {
    const uint group = group_index();
    const uint slots = WORKGROUP >> push.lane_bits, first = group * slots * push.row_length;
    rows_here = min(slots, push.rows - group * slots);
    const uvec2 tile = address_of(push.keys_in, int(first), IN_SIZE);
    stage_elements(tile, true);
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        keys[i] = get(blocked(i));
        origins[i] = blocked(i);
    }
    sort_own_items();
    for (uint level = 0; level < push.lane_bits; level++) merge_runs(1u << level);

    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) stage[blocked(i)] = origins[i];
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) origins[i] = stage[striped(i)];
    // Keys do not tell the zeros apart, nor NaNs, so the elements are fetched again.
    if (WRITES_KEYS) {
        barrier();
        stage_elements(tile, false);
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        uint element, row_start;
        if (!find_element(striped(i), element, row_start)) continue;
        const int to = int(first + element);
        const uint index = origins[i] - row_start;
        if (WRITES_KEYS) store_element(push.keys_out, to, IN_SIZE, uvec4(get(origins[i]), 0, 0));
        if (ORDER_WORDS > 0)
            store_element(push.order_out, to, 1 + ORDER_WORDS, uvec4(index, 0, 0, 0));
    }
}
