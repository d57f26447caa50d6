// The two ends of a random permutation, which is the order of the Philox blocks of the indices.
// Philox is one-to-one, so no two blocks are equal.
//
// The first dispatch writes each block's first word, and those are sorted. The second puts each run
// of equal first words in the order of the other three. Runs are short: there are 2^32 words for at
// most 2^31 indices.
#version 450
#include "common.glsl"
#include "philox.glsl"

layout(constant_id = 1) const uint ORDER_WORDS = 0;  // of an index written; 0 to write first words

layout(push_constant) uniform Push {
    uvec2 drawn, order_in, result;
    uint first_group;
    uint count;
} push;

uvec4 drawn;

uvec4 block_of(uint index) {
    return philox(uvec4(index, 0, drawn.zw), drawn.xy);
}

bool is_below(uvec3 a, uvec3 b) {
    return a.x != b.x ? a.x < b.x : a.y != b.y ? a.y < b.y : a.z < b.z;
}

// How many places the block moves in one direction: past each in its run that is out of order.
int places_moved(uint place, uvec4 own, int direction) {
    int moved = 0;
    for (uint at = place + direction; at < push.count; at += direction) {
        const uvec4 other = block_of(load_word(push.order_in, int(at)));
        if (other.x != own.x) break;
        if (is_below(other.yzw, own.yzw) == direction > 0) moved += direction;
    }
    return moved;
}

void main() {
    const uint place = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (place >= push.count) return;
    drawn = load_words(push.drawn, 0, 4);
    if (ORDER_WORDS == 0) {
        store_word(push.result, int(place), block_of(place).x);
        return;
    }
    const uint index = load_word(push.order_in, int(place));
    const uvec4 own = block_of(index);
    const int to = int(place) + places_moved(place, own, -1) + places_moved(place, own, 1);
    store_words(push.result, to * int(ORDER_WORDS), ORDER_WORDS, uvec4(index, 0, 0, 0));
}
