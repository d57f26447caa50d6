// Decoding quantized weights, whose format is in docs/quantization.md. Include reals.glsl first.
const uint Q4 = 20, Q8 = 24;  // as types

#define IS_QUANTIZED(type) ((type) >= Q4)
#define BITS_OF(type) ((type) - 16)

#if ELEMENT_BITS != 64
// The word that holds the scale of this block, and how far to shift it. Nothing waits for the load.
uvec2 fetch_scale(uvec2 scales, uint block) {
    const uvec2 address = element_address(scales, int(block), BF16);
    return uvec2(load_word(uvec2(address.x & ~3u, address.y), 0), ~address.x << 3 & 16);
}

float scale_of(uvec2 fetched) {
    return uintBitsToFloat(fetched.x << fetched.y & 0xffff0000u);
}

// A code stays where it is, under the exponent that makes its lowest bit 1. That takes two instructions,
// and a conversion would run at a quarter of their rate. An instruction of NVIDIA's holds only one constant, so
// the exponent must come from a `zero` that no compiler can know.
float decoded_code(uint word, uint place, uint type, uint zero) {
    const uint bits = BITS_OF(type), skipped = (place + 1) * bits <= 23 ? 0 : 23 / bits * bits;
    const uint shift = place * bits - skipped, power = (150 - shift) << 23;
    const uint unsigned_word = type == Q8 ? word ^ 0x80808080u : word;
    precise const float code = uintBitsToFloat(unsigned_word >> skipped & (1u << bits) - 1 << shift | power + zero) -
                               uintBitsToFloat(power | 1u << bits - 1 + shift);
    return code;
}

// The codes from number 4 * `quad` on.
vec4 decoded_quad(uvec4 words, uint quad, uint type, uint zero) {
    const uint word = words[quad * BITS_OF(type) / 8], first = type == Q4 ? quad % 2 * 4 : 0;
    return vec4(decoded_code(word, first, type, zero), decoded_code(word, first + 1, type, zero),
                decoded_code(word, first + 2, type, zero), decoded_code(word, first + 3, type, zero));
}
#endif
