// What the generators share: turning words into values, and storing them. docs/random.md defines
// the values.
//
// Words are numbered from an origin at or before the first one wanted, so that a generator can
// always work in whole blocks. Word number `lead` becomes element 0.
//
//   VECTOR   neighbouring words that an invocation makes at a time
//   STEPS    how many times it does so, where the generator leaves that free
//   STAGED   stores go through shared memory, so that neighbouring invocations write neighbouring
//            words even where the output's alignment allows no vectors
#include "philox.glsl"

layout(constant_id = 1) const uint VECTOR = 4;
layout(constant_id = 2) const uint STEPS = 1;
layout(constant_id = 3) const bool STAGED = false;
layout(constant_id = 4) const uint DISTRIBUTION = 0;
layout(constant_id = 5) const bool ALIGNED = false;  // VECTOR elements can be stored as one
layout(constant_id = 6) const bool WIDE_ELEMENTS = false;  // they are i64

// As in lib/ops/random/random.h.
const uint BITS = 0, UNIFORM = 1, NORMAL = 2, INTEGERS = 3;

layout(push_constant) uniform Push {
    uvec2 source, lanes_out, elements;
    uint groups;
    uint lead, count;
    uint largest;  // of integers: high - low - 1
    uvec2 origin;  // the position in the stream of word 0
    uvec2 shift;   // low, or the mean and the standard deviation
    uvec2 retry_key;
    uvec2 own[4];  // for the generator
    uint rejected_below;
} push;

vec2 normal_pair(uvec2 words) {
    const float unit = 1.0 / 4294967296.0;
    precise float u = fma(float(words.x), unit, 0.5 * unit);
    // Near 1, u has lost its low bits and GLSL's log may be off by more than its value.
    precise float t = fma(float(~words.x), unit, 0.5 * unit);
    precise float series = t * fma(t, fma(t, fma(t, 0.5, 2.0 / 3.0), 1.0), 2.0);
    precise float logarithm = log2(u) * -1.38629436112;
    precise float radius = sqrt(t < 1.0 / 32 ? series : logarithm) * uintBitsToFloat(push.shift.y);
    // Read as signed, the angle stays within the range where sin and cos are defined.
    precise float angle = float(int(words.y)) * (6.28318530718 * unit);
    precise vec2 pair =
        fma(vec2(radius), vec2(cos(angle), sin(angle)), vec2(uintBitsToFloat(push.shift.x)));
    return pair;
}

// Lemire's method. Retries come from a stream of their own, so each element takes one word.
uint integer_offset(uint word, uint number) {
    if (push.largest == 0xffffffffu) return word;
    uint high, low;
    umulExtended(word, push.largest + 1, high, low);
    for (uint attempt = 0; low < push.rejected_below; attempt++) {
        const uvec4 counter = uvec4(add64(push.origin, uvec2(number, 0)), word, attempt);
        umulExtended(philox(counter, push.retry_key).x, push.largest + 1, high, low);
    }
    return high;
}

uvec4 values_of(uvec4 words, uint number) {
    if (DISTRIBUTION == UNIFORM) return floatBitsToUint(vec4(words >> 8) * (1.0 / 16777216.0));
    if (DISTRIBUTION == NORMAL)
        return floatBitsToUint(vec4(normal_pair(words.xy), normal_pair(words.zw)));
    if (DISTRIBUTION == INTEGERS)
        [[unroll]] for (uint i = 0; i < VECTOR; i++)
            words[i] = integer_offset(words[i], number + i) + (WIDE_ELEMENTS ? 0 : push.shift.x);
    return words;
}

// Elements before the first have wrapped around, so one comparison rejects both ends.
void store_element(uint element, uint value) {
    if (element >= push.count) return;
    if (WIDE_ELEMENTS)
        store_words(push.elements, int(2 * element), 2, add64(push.shift, uvec2(value, 0)).xyxy);
    else
        store_word(push.elements, int(element), value);
}

shared uint staged_values[STAGED ? WORKGROUP * VECTOR : 1];

// The whole workgroup calls this together. It made `made` words from number `first` on, each
// invocation the VECTOR that follow its neighbour's.
void emit(uint first, uint made, uvec4 words) {
    const uint own_start = gl_LocalInvocationID.x * VECTOR;
    const uvec4 values = values_of(words, first + own_start);
    const uint element = first + own_start - push.lead;
    if (STAGED) {
        [[unroll]] for (uint i = 0; i < VECTOR; i++) staged_values[own_start + i] = values[i];
        barrier();
        [[unroll]] for (uint i = 0; i < VECTOR; i++) {
            const uint at = i * WORKGROUP + gl_LocalInvocationID.x;
            if (at < made) store_element(first + at - push.lead, staged_values[at]);
        }
        barrier();
    } else if (own_start < made) {
        if (ALIGNED && element < push.count && element + VECTOR <= push.count) {
            store_words(push.elements, int(element), VECTOR, values);
        } else {
            [[unroll]] for (uint i = 0; i < VECTOR; i++) store_element(element + i, values[i]);
        }
    }
}

const uint GROUP_WORDS = WORKGROUP * VECTOR;

// Whether all STEPS rounds of a workgroup are wanted whole. Then emit_whole can serve, which spends
// no instructions on bounds and few on addresses: enough to matter for normals and pcg32.
bool is_wanted_whole(uint first) {
    return ALIGNED && VECTOR == 4 && first >= push.lead &&
           first - push.lead + STEPS * GROUP_WORDS <= push.count;
}

layout(buffer_reference, buffer_reference_align = 16) buffer Vectors { uvec4 at[]; };

void emit_whole(uint first, uint step, uvec4 words) {
    const uint own = first + gl_LocalInvocationID.x * VECTOR;
    Vectors(word_address(push.elements, int(own - push.lead))).at[step * WORKGROUP] =
        values_of(words, own + step * GROUP_WORDS);
}
