// Values from words that an earlier dispatch stored in `source`; VECTOR is 4.
//
// Normals and f64 take two or four words. Unless that divides the count of xoshiro's lanes, no one
// invocation makes them all.
//
// Builds: 32 64
#version 450
#include "common.glsl"
#include "distribution.glsl"

void main() {
    const uint first = group_index() * GROUP_WORDS;
    const uint own = first + gl_LocalInvocationID.x * VECTOR;
    emit(first, GROUP_WORDS, load_words(push.source, own < draw.lead + draw.count ? int(own) : 0, 4));
}
