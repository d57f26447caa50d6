// Blackman and Vigna's xoshiro128++, in lanes: word number w comes from lane w % lanes.
//
// An invocation runs VECTOR neighbouring lanes through all rows; VECTOR divides their count. The
// states in `source` stand at word `phase`, so lanes before that one sit out row 0. They are saved
// as they stand at word `saved_at`, which is up to four words before the end.
//
// Builds: 32 64
#version 450
#include "common.glsl"
#include "distribution.glsl"

// One component for each lane.
struct Lanes {
    uvec4 s0, s1, s2, s3;
};

uvec4 rotate_left(uvec4 x, uint bits) {
    return x << bits | x >> (32 - bits);
}

Lanes advanced(Lanes x) {
    const uvec4 s2 = x.s2 ^ x.s0, s3 = x.s3 ^ x.s1;
    return Lanes(x.s0 ^ s3, x.s1 ^ s2, s2 ^ (x.s1 << 9), rotate_left(s3, 11));
}

Lanes load_lanes(uint first_lane) {
    Lanes x = Lanes(uvec4(0), uvec4(0), uvec4(0), uvec4(0));
    [[unroll]] for (uint i = 0; i < VECTOR; i++) {
        const uvec4 state = load_words(push.source, int(4 * (first_lane + i)), 4);
        x.s0[i] = state.x;
        x.s1[i] = state.y;
        x.s2[i] = state.z;
        x.s3[i] = state.w;
    }
    return x;
}

void main() {
    const uint lane_count = draw.own[0].x, phase = draw.own[0].y;
    const uint saved_at = draw.own[1].x, rows = draw.own[1].y;
    const uint group_lane = group_index() * GROUP_WORDS;
    if (group_lane >= lane_count) return;
    const uint made = min(GROUP_WORDS, lane_count - group_lane);
    const uint next_word = group_lane + made > phase ? group_lane : group_lane + lane_count;
    if (next_word >= draw.lead + draw.count) return;

    const uint own_lane = group_lane + gl_LocalInvocationID.x * VECTOR;
    const bool has_lanes = own_lane < lane_count;
    Lanes x = load_lanes(has_lanes ? own_lane : 0);
    for (uint row = 0; row < rows; row++) {
        emit(row * lane_count + group_lane, made, rotate_left(x.s0 + x.s3, 7) + x.s0);
        const Lanes next = advanced(x);
        if (row > 0 && row + 5 < rows) {
            x = next;
            continue;
        }
        const uvec4 numbers = row * lane_count + own_lane + uvec4(0, 1, 2, 3);
        const bvec4 moved = greaterThanEqual(numbers, uvec4(phase));
        x = Lanes(mix(x.s0, next.s0, moved), mix(x.s1, next.s1, moved), mix(x.s2, next.s2, moved),
                  mix(x.s3, next.s3, moved));
        [[unroll]] for (uint i = 0; i < VECTOR; i++)
            if (has_lanes && numbers[i] < saved_at && numbers[i] + lane_count >= saved_at)
                store_words(push.lanes_out, int(4 * (own_lane + i)), 4,
                            uvec4(x.s0[i], x.s1[i], x.s2[i], x.s3[i]));
    }
}
