// What the generators share: turning words into values, and storing them. docs/random.md defines
// the values.
//
// Words are numbered from an origin at or before the first one wanted, so that a generator can
// always work in whole blocks. Word number `lead` becomes element 0. An f64 is made from two words
// and stored as two, so here it counts as two elements.
//
//   VECTOR   neighbouring words that an invocation makes at a time
//   STEPS    how many times it does so, where the generator leaves that free
//   STAGED   stores go through shared memory, so that neighbouring invocations write neighbouring
//            words even where the output's alignment allows no vectors
#include "dtypes.glsl"
#include "elements.glsl"
#include "narrow.glsl"
#include "philox.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const uint VECTOR = 4;
layout(constant_id = 2) const uint STEPS = 1;
layout(constant_id = 3) const bool STAGED = false;
layout(constant_id = 4) const uint DISTRIBUTION = 0;
layout(constant_id = 5) const bool ALIGNED = false;  // VECTOR elements can be stored as one
layout(constant_id = 6) const uint TYPE = F32;
layout(constant_id = 7) const bool IN_TABLE = false;  // as in a replay

const uint SIZE = TYPE == F64 ? 2 : TYPE_SIZE(TYPE);
const bool IS_NARROW = SIZE < 2;

// As in lib/kernels/random/random.h.
const uint BITS = 0, UNIFORM = 1, NORMAL = 2, INTEGERS = 3;

struct Draw {
    uint lead, count;
    uint largest;  // of integers: high - low - 1
    uint rejected_below;
    uvec2 origin;  // the position in the stream of word 0
    uvec2 shift;   // low; or the mean and the standard deviation; or the mean in f64
    uvec2 key;     // for the retries of integers; or the standard deviation in f64
    uvec2 own[4];  // for the generator
};

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table { Draw draw; };

layout(push_constant) uniform Push {
    uvec2 table, source, lanes_out, elements;
    uint first_group;
    Draw draw;
} push;

// Debian 12's glslc cannot choose between two structs by ?:.
Draw given_draw() {
    if (IN_TABLE) return Table(push.table).draw;
    return push.draw;
}

Draw draw = given_draw();

#if ELEMENT_BITS == 64
double uniform_of(uvec2 words) {
    return fma(double(words.x >> 5), 67108864.0lf, double(words.y >> 6)) *
           (1.0lf / 9007199254740992.0lf);
}

uvec4 values_of(uvec4 words, uint number) {
    precise dvec2 values = dvec2(uniform_of(words.xy), uniform_of(words.zw));
    if (DISTRIBUTION == NORMAL) {
        precise double radius = real_sqrt(-2 * real_log(1 - values.x)) * packDouble2x32(draw.key);
        // Whole quarter turns come off exactly, so no table of pi's digits takes up registers.
        const int quadrant = int(4 * values.y + 0.5);
        precise double angle = (4 * values.y - double(quadrant)) * 1.570796326794896619lf;
        const dvec2 direction =
            dvec2(fp_sine_in_quadrant(angle, quadrant + 1), fp_sine_in_quadrant(angle, quadrant));
        values = radius * direction + packDouble2x32(draw.shift);
    }
    return uvec4(unpackDouble2x32(values.x), unpackDouble2x32(values.y));
}
#else
// Where the device's own functions are accurate, they serve: the series take an H100 1.6 times as long.
const float WORD_UNIT = 1.0 / 4294967296.0;

// -2 ln u, for u = (word + 1/2) / 2^32. Near 1, u has lost its low bits, and 1 - u serves.
precise float squared_radius(uint word) {
    const float u = fma(float(word), WORD_UNIT, 0.5 * WORD_UNIT);
    const float t = fma(float(~word), WORD_UNIT, 0.5 * WORD_UNIT);
    if (HAS_ACCURATE_FUNCTIONS) {
        const float series = t * fma(t, fma(t, fma(t, 0.5, 2.0 / 3.0), 1.0), 2.0);
        const float logarithm = log2(u) * (-2 * FP32_LN2);
        return t < 1.0 / 32 ? series : logarithm;
    }
    const int exponent = int(floatBitsToUint(u) - FP32_ROOT_HALF) >> FP32_SHIFT;
    const float f = exponent == 0 ? -t : fp_shift_exponent(u, -exponent) - 1;
    const float s = f * fp_reciprocal(2 + f), z = s * s;
    return fma(float(exponent), -2 * FP32_LN2, -4 * fma(fp_atanh_series(z), z * s, s));
}

// The cosine and the sine of word / 2^32 turns.
precise vec2 direction(uint word) {
    if (HAS_ACCURATE_FUNCTIONS) {
        // Read as signed, the angle stays within the range where sin and cos are defined.
        const float angle = float(int(word)) * (4 * FP32_HALF_PI * WORD_UNIT);
        return vec2(cos(angle), sin(angle));
    }
    const int quadrant = int(word + 0x20000000u >> 30);
    const float rest = float(int(word << 2)) * (FP32_HALF_PI * WORD_UNIT);
    return vec2(fp_sine_in_quadrant(rest, quadrant + 1), fp_sine_in_quadrant(rest, quadrant));
}

vec2 normal_pair(uvec2 words) {
    precise float radius = sqrt(squared_radius(words.x)) * uintBitsToFloat(draw.shift.y);
    precise vec2 pair = fma(vec2(radius), direction(words.y), vec2(uintBitsToFloat(draw.shift.x)));
    return pair;
}

// Lemire's method. Retries come from a stream of their own, so each element takes one word.
uint integer_offset(uint word, uint number) {
    if (draw.largest == 0xffffffffu) return word;
    uint high, low;
    umulExtended(word, draw.largest + 1, high, low);
    for (uint attempt = 0; low < draw.rejected_below; attempt++) {
        const uvec4 counter = uvec4(add64(draw.origin, uvec2(number, 0)), word, attempt);
        umulExtended(philox(counter, draw.key).x, draw.largest + 1, high, low);
    }
    return high;
}

// They have as many bits as the type, so none is rounded.
uvec4 uniforms_of(uvec4 words) {
    const uint bits = TYPE == F16 ? 11 : TYPE == BF16 ? 8 : 24;
    const vec4 values = vec4(words >> (32 - bits)) * (1.0 / float(1u << bits));
    if (TYPE != F16) return floatBitsToUint(values) >> (TYPE == BF16 ? 16 : 0);
    const uvec2 pairs = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
    return pairs.xxyy >> uvec4(0, 16, 0, 16) & 0xffff;
}

uvec4 normals_of(uvec4 words) {
    const vec4 values = vec4(normal_pair(words.xy), normal_pair(words.zw));
    if (!IS_NARROW) return floatBitsToUint(values);
    return uvec4(narrow_one(values.x, TYPE), narrow_one(values.y, TYPE), narrow_one(values.z, TYPE),
                 narrow_one(values.w, TYPE));
}

uvec4 values_of(uvec4 words, uint number) {
    if (DISTRIBUTION == UNIFORM) return uniforms_of(words);
    if (DISTRIBUTION == NORMAL) return normals_of(words);
    if (DISTRIBUTION == INTEGERS)
        [[unroll]] for (uint i = 0; i < VECTOR; i++)
            words[i] = integer_offset(words[i], number + i) + (SIZE == 3 ? 0 : draw.shift.x);
    return IS_NARROW ? words & (SIZE == 0 ? 0xffu : 0xffffu) : words;
}
#endif

// Elements before the first have wrapped around, so one comparison rejects both ends.
void store_value(uint element, uint value) {
    if (element >= draw.count) return;
    if (SIZE == 3)
        store_words(push.elements, int(2 * element), 2, add64(draw.shift, uvec2(value, 0)).xyxy);
    else
        store_element(push.elements, int(element), SIZE, uvec4(value));
}

void store_vector(uint element, uvec4 values) {
    if (SIZE == 0)
        store_bytes(address_of(push.elements, int(element), 0), VECTOR,
                    uvec4(values.x | values.y << 8 | values.z << 16 | values.w << 24));
    else if (SIZE == 1)
        store_bytes(address_of(push.elements, int(element), 1), 2 * VECTOR,
                    (values.xz | values.yw << 16).xyxy);
    else
        store_words(push.elements, int(element), VECTOR, values);
}

shared uint staged_values[STAGED ? WORKGROUP * VECTOR : 1];

// Half a word takes atomics, so 16-bit values go in the pairs that share one.
void store_staged_pairs(uint first_element, uint made) {
    const uint starts_odd = (push.elements.x >> 1) + first_element & 1;
    [[unroll]] for (uint i = 0; i <= VECTOR / 2; i++) {
        const uvec2 at = 2 * (i * WORKGROUP + gl_LocalInvocationID.x) - starts_odd + uvec2(0, 1);
        const uvec2 elements = first_element + at;
        const bvec2 is_made = lessThan(at, uvec2(made));
        if (all(is_made) && all(lessThan(elements, uvec2(draw.count)))) {
            store_word(address_of(push.elements, int(elements.x), 1), 0,
                       staged_values[at.x] | staged_values[at.y] << 16);
            continue;
        }
        if (is_made.x) store_value(elements.x, staged_values[at.x]);
        if (is_made.y) store_value(elements.y, staged_values[at.y]);
    }
}

// The whole workgroup calls this together. It made `made` words from number `first` on, each
// invocation the VECTOR that follow its neighbour's.
void emit(uint first, uint made, uvec4 words) {
    const uint own_start = gl_LocalInvocationID.x * VECTOR;
    const uvec4 values = values_of(words, first + own_start);
    const uint element = first + own_start - draw.lead;
    if (STAGED) {
        [[unroll]] for (uint i = 0; i < VECTOR; i++) staged_values[own_start + i] = values[i];
        barrier();
        if (SIZE == 1) store_staged_pairs(first - draw.lead, made);
        else [[unroll]] for (uint i = 0; i < VECTOR; i++) {
            const uint at = i * WORKGROUP + gl_LocalInvocationID.x;
            if (at < made) store_value(first + at - draw.lead, staged_values[at]);
        }
        barrier();
    } else if (own_start < made) {
        if (ALIGNED && element < draw.count && element + VECTOR <= draw.count) {
            store_vector(element, values);
        } else {
            [[unroll]] for (uint i = 0; i < VECTOR; i++) store_value(element + i, values[i]);
        }
    }
}

const uint GROUP_WORDS = WORKGROUP * VECTOR;

// Whether all STEPS rounds of a workgroup are wanted whole. Then emit_whole can serve, which spends
// no instructions on bounds and few on addresses: enough to matter for normals and pcg32.
bool is_wanted_whole(uint first) {
    return ALIGNED && VECTOR == 4 && first >= draw.lead &&
           first - draw.lead + STEPS * GROUP_WORDS <= draw.count;
}

layout(buffer_reference, buffer_reference_align = 16) buffer Vectors { uvec4 at[]; };

void emit_whole(uint first, uint step, uvec4 words) {
    const uint own = first + gl_LocalInvocationID.x * VECTOR;
    const uvec4 values = values_of(words, own + step * GROUP_WORDS);
    if (IS_NARROW) store_vector(own - draw.lead + step * GROUP_WORDS, values);
    else Vectors(word_address(push.elements, int(own - draw.lead))).at[step * WORKGROUP] = values;
}
