// One pass of a scan along the middle axis of (outer, extent, inner).
//
// LANES invocations share a line. Each scans UNROLL neighbouring vectors, the lanes combine their
// totals in a tree, and that is done `steps` times. A longer line is split among workgroups: then
// one pass leaves only each split's total, those are scanned, and a last pass starts from them. So
// no chain of additions is longer than `steps`, and no workgroup waits for another.
//
//   VECTOR  elements in a load: along the line if its axis is the last, else across lines
//   LANES   invocations for each line; the rest of the workgroup takes other lines
//   UNROLL  loads in flight
//   STAGED  64-bit results pass through shared memory, so that neighbouring lanes store neighbouring
//           vectors and yet one tree serves UNROLL of them
//
// Builds: 32 64
#version 450
#include "common.glsl"
#include "dtypes.glsl"
#include "elements.glsl"
#include "narrow.glsl"

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint LANES = 1;
layout(constant_id = 3) const uint UNROLL = 1;
layout(constant_id = 4) const bool MULTIPLIES = false;
layout(constant_id = 5) const bool ROWS = false;  // inner is 1
layout(constant_id = 6) const uint SUMS = F32;
layout(constant_id = 7) const uint IN_TYPE = F32;
layout(constant_id = 8) const uint IN_SIZE = 2;  // as in elements.glsl
layout(constant_id = 9) const uint OUT_TYPE = F32;
layout(constant_id = 10) const uint OUT_SIZE = 2;
layout(constant_id = 11) const bool OF_TOTALS = false;  // the input is an earlier pass's floating totals
layout(constant_id = 12) const uint PASS = 0;
layout(constant_id = 13) const bool STAGED = false;
const uint WHOLE = 0, TOTALS = 1, CARRIED = 2;

#include "scan_partials.glsl"

layout(push_constant) uniform Push {
    uvec2 values_in, seconds_in, carries, carry_seconds, values_out, seconds_out;
    uint first_group;
    uint extent, inner, splits, steps;
    uint columns;  // vectors of lines: outer * inner / ACROSS
} push;

const uint ALONG = ROWS ? VECTOR : 1, ACROSS = ROWS ? 1 : VECTOR;
const uint SLOTS = WORKGROUP / LANES, ITEMS = UNROLL * ALONG;
const uint FIRST_SIZE = 2 + FIRST_WORDS / 2, SECOND_SIZE = 2 + SECOND_WORDS / 2;
const uint PAIRS = (FIRST_WORDS + SECOND_WORDS + 1) / 2;

// The tree's levels lie one after the other, and each is a quarter of the last.
const uint NODES = LANES > 1 ? WORKGROUP * 4 / 3 : 1;
shared uvec2 tree[NODES * ACROSS * PAIRS];

// One for each of the invocation's lines.
Partial own[4], before[4], total[4], running[4], carry[4];
Partial items[UNROLL * VECTOR];

uint lane, slot;

// The exponent of one step's elements fits its low word, and nothing need carry from that.
Partial within_step(Partial partial) {
    if (MULTIPLIES && !IS_WHOLE && !OF_TOTALS) partial.second = as_second(int(partial.second.x));
    return partial;
}

// A node's words lie in pairs, so that an f32 sum takes one load.
#define NODE(pair) tree[(line * PAIRS + (pair)) * NODES + node]

void put_node(uint node, uint line, Partial partial) {
    partial = within_step(partial);
    NODE(0) = FIRST_WORDS == 1 ? uvec2(partial.first.x, partial.second.x) : partial.first.xy;
    if (FIRST_WORDS == 1 && PAIRS > 1 && OF_TOTALS) NODE(1 % PAIRS) = partial.second.yy;
    if (FIRST_WORDS > 1 && PAIRS > 1) NODE(1 % PAIRS) = partial.second.xy;
    if (FIRST_WORDS == 4) NODE(2 % PAIRS) = partial.first.zw;
    if (SECOND_WORDS == 4) NODE(3 % PAIRS) = partial.second.zw;
}

Partial get_node(uint node, uint line) {
    Partial partial = Partial(uvec4(NODE(0), 0, 0), uvec4(0));
    if (FIRST_WORDS == 1) partial.second.xy = uvec2(NODE(0).y, NODE(1 % PAIRS).x);
    if (FIRST_WORDS > 1) partial.second.xy = NODE(1 % PAIRS);
    if (FIRST_WORDS == 4) partial.first.zw = NODE(2 % PAIRS);
    if (SECOND_WORDS == 4) partial.second.zw = NODE(3 % PAIRS);
    return within_step(partial);
}

// Joins up to four blocks of `width` lanes: `total` and `before` are then those of the joint block.
void join_blocks(uint width, uint level_start) {
    const uint blocks = LANES / width, block = lane / width, apart = ROWS ? 1 : SLOTS;
    const uint first = level_start + (ROWS ? slot * blocks : slot) + (block & ~3u) * apart;
    if (lane % width == 0)
        [[unroll]] for (uint line = 0; line < ACROSS; line++)
            put_node(first + block % 4 * apart, line, total[line]);
    barrier();
    [[unroll]] for (uint line = 0; line < ACROSS; line++) {
        Partial sum = get_node(first, line), earlier = identity();
        [[unroll]] for (uint i = 1; i < 4; i++)
            if (i < blocks) {
                if (i == block % 4) earlier = sum;
                sum = combine(sum, get_node(first + i * apart, line));
            }
        total[line] = within_step(normalized(sum));
        before[line] = within_step(normalized(combine(earlier, before[line])));
    }
}

void scan_lanes() {
    [[unroll]] for (uint line = 0; line < ACROSS; line++) {
        total[line] = normalized(own[line]);
        before[line] = identity();
    }
    [[unroll]] for (uint level = 0; level < 5; level++) {
        const uint width = 1u << 2 * level;
        if (width < LANES) join_blocks(width, (WORKGROUP - WORKGROUP / width) / 3 * 4);
    }
    // A second level's barrier keeps the next step from overwriting the first too soon.
    if (LANES == 2 || LANES == 4) barrier();
}

uvec4 widened(uvec4 bits) {
    if (IS_WHOLE) bits.xy = whole_of(bits.xy, IN_TYPE);
    else if (IN_SIZE == 1) bits.x = floatBitsToUint(widen_pair(bits.x, IN_TYPE).x);
    return bits;
}

// A vector that hangs over the end is loaded whole, which its alignment makes safe. One that lies
// past the end is replaced by the first, so that no branch parts the loads.
void load_items(uint origin, uint start, uint end) {
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const uint position = start + i * ALONG;
        const int element = int(origin + (position < end ? position : 0) * (ROWS ? 1 : push.inner));
        const Run run = load_run(push.values_in, element, IN_SIZE, VECTOR);
        Run seconds;
        if (OF_TOTALS) seconds = load_run(push.seconds_in, element, SECOND_SIZE, VECTOR);
        [[unroll]] for (uint j = 0; j < VECTOR; j++) {
            const bool exists = position + j % ALONG < end;
            if (!OF_TOTALS) items[i * VECTOR + j] = partial_of(exists ? widened(run.at[j]) : neutral_element());
            else items[i * VECTOR + j] = exists ? Partial(run.at[j], seconds.at[j]) : identity();
        }
    }
}

void scan_items() {
    [[unroll]] for (uint i = 0; i < UNROLL * VECTOR; i++) {
        if (i >= ACROSS) items[i] = within_step(combine(own[i % ACROSS], items[i]));
        if (OF_TOTALS) items[i] = normalized(items[i]);
        own[i % ACROSS] = items[i];
    }
}

void store_partial(int element, Partial partial) {
    store_element(push.values_out, element, FIRST_SIZE, partial.first);
    if (!IS_WHOLE) store_element(push.seconds_out, element, SECOND_SIZE, partial.second);
}

uvec4 finished(Partial partial) {
    const uvec4 bits = value_of(partial);
    if (OUT_SIZE > 1) return bits;
    return uvec4(narrow_one(uintBitsToFloat(bits.x), OUT_TYPE), 0, 0, 0);
}

void store_results(int element, uint position, uint end, Run run) {
    if (position + ALONG <= end)
        store_run(push.values_out, element, OUT_SIZE, VECTOR, run);
    else
        [[unroll]] for (uint j = 0; j + 1 < ALONG; j++)
            if (position + j < end)
                store_element(push.values_out, element + int(j), OUT_SIZE, run.at[j]);
}

// A gap after every eighth vector spreads the lanes over the banks.
shared uvec4 staged[STAGED ? WORKGROUP * UNROLL * 9 / 8 : 1];
#define STAGED_AT(vector) staged[(slot * LANES * UNROLL + (vector)) * 9 / 8]

// The barriers of the next step's tree keep it from overwriting these too soon.
void store_staged(uint origin, uint tile, uint end) {
    barrier();
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const uint vector = i * LANES + lane, position = tile + vector * ALONG;
        store_results(int(origin + position), position, end, run_of(STAGED_AT(vector), OUT_SIZE));
    }
}

void store_items(uint origin, uint tile, uint end) {
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const uint position = tile + lane * ITEMS + i * ALONG;
        const int element = int(origin + position * (ROWS ? 1 : push.inner));
        Run run = Run(uvec4[4](uvec4(0), uvec4(0), uvec4(0), uvec4(0)));
        [[unroll]] for (uint j = 0; j < VECTOR; j++) {
            Partial result = combine(before[j % ACROSS], items[i * VECTOR + j]);
            if (PASS == CARRIED) result = combine(carry[j % ACROSS], result);
            run.at[j] = finished(result);
            if (OF_TOTALS && position + j % ALONG < end)
                store_partial(element + int(j), normalized(result));
        }
        if (STAGED) STAGED_AT(lane * UNROLL + i) = uvec4(run.at[0].xy, run.at[1].xy);
        else if (!OF_TOTALS) store_results(element, position, end, run);
    }
    if (STAGED) store_staged(origin, tile, end);
}

Partial load_carry(int element) {
    return Partial(load_element(push.carries, element, FIRST_SIZE),
                   IS_WHOLE ? uvec4(0) : load_element(push.carry_seconds, element, SECOND_SIZE));
}

void main() {
    const uint group = group_index();
    // Neighbouring workgroups, and neighbouring invocations, read neighbouring memory.
    const uint column_groups = (push.columns + SLOTS - 1) / SLOTS;
    const uint split = PASS == WHOLE ? 0 : ROWS ? group % push.splits : group / column_groups;
    const uint column_group =
        PASS == WHOLE ? group : ROWS ? group / push.splits : group % column_groups;
    lane = ROWS ? gl_LocalInvocationID.x % LANES : gl_LocalInvocationID.x / SLOTS;
    slot = ROWS ? gl_LocalInvocationID.x / LANES : gl_LocalInvocationID.x % SLOTS;
    const bool has_column = column_group * SLOTS + slot < push.columns;
    const uint column = has_column ? column_group * SLOTS + slot : 0;

    const uint outer = ROWS ? column : column * ACROSS / push.inner;
    const uint in_row = ROWS ? 0 : column * ACROSS - outer * push.inner;
    const uint origin = outer * push.extent * push.inner + in_row;
    const int split_element = int((outer * push.splits + split) * push.inner + in_row);
    const uint end = has_column ? push.extent : 0;
    [[unroll]] for (uint line = 0; line < ACROSS; line++) {
        running[line] = carry[line] = identity();
        if (PASS == CARRIED && split > 0)
            carry[line] = load_carry(split_element - int(push.inner) + int(line));
    }
    uint tile = split * push.steps * (LANES * ITEMS);
    for (uint step = 0; step < push.steps && tile < push.extent; step++, tile += LANES * ITEMS) {
        load_items(origin, tile + lane * ITEMS, end);
        scan_items();
        scan_lanes();
        [[unroll]] for (uint line = 0; line < ACROSS; line++) {
            before[line] = combine(running[line], before[line]);
            running[line] = normalized(combine(running[line], total[line]));
        }
        if (PASS != TOTALS) store_items(origin, tile, end);
    }
    if (PASS == TOTALS && has_column && lane == 0)
        [[unroll]] for (uint line = 0; line < ACROSS; line++)
            store_partial(split_element + int(line), running[line]);
}
