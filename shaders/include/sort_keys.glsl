// What the sorting shaders share. Elements stay as they are in memory, and are compared by keys:
// unsigned integers of their own width, in the order wanted.
#include "common.glsl"
#include "dtypes.glsl"
#include "elements.glsl"

layout(constant_id = 1) const uint ITEMS = 1;
layout(constant_id = 2) const uint TYPE = F32;
layout(constant_id = 3) const uint IN_SIZE = 2;  // as in elements.glsl

const uint TILE = WORKGROUP * ITEMS;
const bool IS_WIDE = TYPE_SIZE(TYPE) == 3;

// `flip` is all ones to sort downward, else 0. The zeros share a key, and all NaNs the largest.
uvec2 key_of(uvec2 bits, uint flip) {
    const uint SIGN = 0x80000000u;
    uvec2 key = bits;
    if (TYPE_IS_SIGNED(TYPE) && !IS_WIDE) key.x ^= 1u << ((8u << TYPE_SIZE(TYPE)) - 1 & 31);
    if (TYPE == I64) key.y ^= SIGN;
    if (TYPE == F32 || TYPE == F16 || TYPE == BF16) {
        const uint sign = TYPE == F32 ? SIGN : 0x8000;
        const uint infinity = TYPE == F32 ? 0x7f800000u : TYPE == F16 ? 0x7c00u : 0x7f80u;
        const uint magnitude = bits.x & (sign - 1);
        key.x = magnitude > infinity ? ~0u : bits.x >= sign ? sign - magnitude : sign + magnitude;
    }
    if (TYPE == F64) {
        key = bits.y >= SIGN ? add64(~bits, uvec2(1, 0)) : bits | uvec2(0, SIGN);
        if ((bits.y & ~SIGN | min(bits.x, 1)) > 0x7ff00000u) key = uvec2(~0u);
    }
    return uvec2(key.x ^ flip, IS_WIDE ? key.y ^ flip : 0);
}

// The key's byte that starts at bit `shift`.
uint digit_of(uvec2 bits, uint flip, uint shift) {
    const uvec2 key = key_of(bits, flip);
    return (IS_WIDE && shift >= 32 ? key.y : key.x) >> (shift & 31) & 0xff;
}

// An invocation's item in the arrangement where neighbours take neighbouring elements. In the other
// it has ITEMS neighbours to itself, and since that is odd, neither meets conflicts between banks.
uint striped(uint item) {
    return item * WORKGROUP + gl_LocalInvocationID.x;
}

uint blocked(uint item) {
    return gl_LocalInvocationID.x * ITEMS + item;
}

layout(buffer_reference, buffer_reference_align = 4) readonly buffer NearWords { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) readonly buffer NearPairs { uvec2 at[]; };

// Within a tile, offsets are small enough to leave to the driver, which adds them for free.
uvec2 load_near(uvec2 tile, uint element, uint size) {
    if (size == 3) return NearPairs(tile).at[element];
    if (size == 2) return uvec2(NearWords(tile).at[element], 0);
    return load_element(tile, int(element), size).xy;
}
