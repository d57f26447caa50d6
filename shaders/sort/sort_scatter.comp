// The last part of a pass of the radix sort: moves a tile's keys, and their indices, to where one
// digit puts them. sort_count.comp's counts, summed along each row's tiles, say where that is.
//
// The tile is first ordered in shared memory, so that equal digits are written together. That takes
// two rounds of 4 bits, in which each invocation counts its own run of items. So no two touch one
// counter, and the order is stable without subgroups. Only tags move until the end.
//
//   ITEMS  keys for each invocation, so that a tile has WORKGROUP * ITEMS
#version 450
#include "sort_keys.glsl"
#include "sort_tree.glsl"

layout(constant_id = 4) const uint OUT_SIZE = 2;
layout(constant_id = 5) const bool WRITES_KEYS = true;
layout(constant_id = 6) const uint ORDER_WORDS = 0;     // of an index written; 0 for none
layout(constant_id = 7) const bool READS_ORDER = false;  // an earlier pass left it

layout(push_constant) uniform Push {
    uvec2 keys_in, order_in, counts, keys_out, order_out;
    uint first_group;
    uint row_length, tiles;  // of a row
    uint flip, shift;
} push;

// A counter's halves serve the digits d and d + 8. A gap after every 32 parts their banks.
const uint DIGITS = 256, COUNTERS = 8, COUNTER_ROW = WORKGROUP + WORKGROUP / 32;
const uint STAGE_WORDS = TILE > COUNTERS * COUNTER_ROW ? TILE : COUNTERS * COUNTER_ROW;
shared uint stage[STAGE_WORDS];

// For each digit: what to add to a position in the ordered tile, to get that in the array.
shared uint offsets[DIGITS];

// A digit in the upper half, and the key's position in the tile in the lower.
uint tags[ITEMS];

uint count_of(uint tile, uint digit) {
    return load_word(push.counts, int(tile * DIGITS + digit));
}

void find_offsets(uint group, uint row) {
    const uint first_tile = row * push.tiles, last_tile = first_tile + push.tiles - 1;
    for (uint digit = gl_LocalInvocationID.x; digit < DIGITS; digit += WORKGROUP) {
        uint offset = row * push.row_length;
        if (group > first_tile) offset += count_of(group - 1, digit);
        if (digit > 0) offset += count_of(last_tile, digit - 1) - count_of(group, digit - 1);
        offsets[digit] = offset;
    }
}

// Replaces each counter by the sum of all before it: by digit first, and then by invocation.
void sum_counters() {
    const uint first = gl_LocalInvocationID.x * COUNTERS + gl_LocalInvocationID.x * COUNTERS / 32;
    uint before[COUNTERS], own = 0, total;
    [[unroll]] for (uint i = 0; i < COUNTERS; i++) {
        before[i] = own;
        own += stage[first + i];
    }
    uint sum = sum_before(own, total);
    sum += total << 16;
    [[unroll]] for (uint i = 0; i < COUNTERS; i++) stage[first + i] = sum + before[i];
}

// Takes the tags from the stage, and puts them back in the order of the 4 bits from `bit` on.
void order_tags(int bit) {
    const uint column = gl_LocalInvocationID.x + gl_LocalInvocationID.x / 32;
    [[unroll]] for (uint i = 0; i < ITEMS; i++) tags[i] = stage[blocked(i)];
    barrier();
    [[unroll]] for (uint i = 0; i < COUNTERS; i++) stage[i * COUNTER_ROW + column] = 0;
    // How many of the invocation's earlier items have the same digit goes in the tag's top byte.
    // The atomic only saves waiting for one count before the next.
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint counter = bitfieldExtract(tags[i], bit, 3) * COUNTER_ROW + column;
        const uint shift = tags[i] >> (bit - 1) & 16;
        const uint seen = atomicAdd(stage[counter], 1u << shift);
        tags[i] = bitfieldInsert(tags[i], seen >> shift, 24, 8);
    }
    barrier();
    sum_counters();
    barrier();
    uint ranks[ITEMS];
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint before = stage[bitfieldExtract(tags[i], bit, 3) * COUNTER_ROW + column];
        ranks[i] = (before >> (tags[i] >> (bit - 1) & 16) & 0xffff) + (tags[i] >> 24);
    }
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) stage[ranks[i]] = tags[i];
    barrier();
}

uvec2 words[ITEMS];

// Brings one part of the words into the tags' order.
void follow_tags(uint part) {
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) stage[striped(i)] = words[i][part];
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) words[i][part] = stage[tags[i] & 0xffff];
}

int destination(uint item) {
    return int(offsets[tags[item] >> 16 & 0xff] + striped(item));
}

void load_words_of(uvec2 base, uint first, uint count, uint size) {
    const uvec2 tile = address_of(base, int(first), size);
    [[unroll]] for (uint i = 0; i < ITEMS; i++)
        words[i] = load_near(tile, min(striped(i), count - 1), size);
}

void main() {
    const uint group = group_index();
    const uint row = group / push.tiles, start = (group - row * push.tiles) * TILE;
    const uint count = min(push.row_length - start, TILE), first = row * push.row_length + start;
    load_words_of(push.keys_in, first, count, IN_SIZE);
    find_offsets(group, row);
    // What lies past the row's end takes the last digit, and so stays last.
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint digit = striped(i) < count ? digit_of(words[i], push.flip, push.shift) : 0xff;
        stage[striped(i)] = digit << 16 | striped(i);
    }
    barrier();
    order_tags(16);
    order_tags(20);
    [[unroll]] for (uint i = 0; i < ITEMS; i++) tags[i] = stage[striped(i)];

    if (WRITES_KEYS) {
        follow_tags(0);
        if (IS_WIDE) follow_tags(1);
        [[unroll]] for (uint i = 0; i < ITEMS; i++)
            if (striped(i) < count)
                store_element(push.keys_out, destination(i), OUT_SIZE, uvec4(words[i], 0, 0));
    }
    if (ORDER_WORDS == 0) return;
    if (READS_ORDER) {
        load_words_of(push.order_in, first, count, 2);
        follow_tags(0);
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint index = READS_ORDER ? words[i].x : start + (tags[i] & 0xffff);
        if (striped(i) < count)
            store_element(push.order_out, destination(i), 1 + ORDER_WORDS, uvec4(index, 0, 0, 0));
    }
}
