// As vkern_dtype.
#ifndef DTYPES_GLSL
#define DTYPES_GLSL
const uint F32 = 1, I32 = 2, U32 = 3, I64 = 4, F16 = 5, BF16 = 6, F64 = 7, BOOL = 8, C64 = 9,
           C128 = 10, I8 = 11, U8 = 12, I16 = 13, U16 = 14, U64 = 15;

// What lib/core/dtype.c says of them, as macros, so that constants can be made of them. Never put
// one to the right of || or && among specialization constants: glslc makes invalid SPIR-V of that.
const uint SIGNED_TYPES = 1u << I8 | 1u << I16 | 1u << I32 | 1u << I64;
const uint UNSIGNED_TYPES = 1u << U8 | 1u << U16 | 1u << U32 | 1u << U64;
#define TYPE_IS_IN(type, set) (((set) >> (type) & 1u) != 0u)
#define TYPE_IS_SIGNED(type) TYPE_IS_IN(type, SIGNED_TYPES)
#define TYPE_IS_UNSIGNED(type) TYPE_IS_IN(type, UNSIGNED_TYPES)
#define TYPE_IS_WHOLE(type) TYPE_IS_IN(type, SIGNED_TYPES | UNSIGNED_TYPES | 1u << BOOL)
#define TYPE_IS_LONG(type) TYPE_IS_IN(type, 1u << I64 | 1u << U64)
// An element has 1 << this many bytes.
#define TYPE_SIZE(type) \
    (TYPE_IS_IN(type, 1u << BOOL | 1u << I8 | 1u << U8) ? 0u \
     : TYPE_IS_IN(type, 1u << I16 | 1u << U16 | 1u << F16 | 1u << BF16) ? 1u \
     : TYPE_IS_IN(type, 1u << I32 | 1u << U32 | 1u << F32) ? 2u : type == C128 ? 4u : 3u)

// The bits of an integer or a bool, extended to 64.
uvec2 whole_of(uvec2 bits, const uint type) {
    if (type == BOOL) return uvec2(min(bits.x, 1), 0);
    if (type == I8) bits.x = bitfieldExtract(int(bits.x), 0, 8);
    if (type == I16) bits.x = bitfieldExtract(int(bits.x), 0, 16);
    if (TYPE_IS_LONG(type)) return bits;
    return uvec2(bits.x, TYPE_IS_SIGNED(type) ? int(bits.x) >> 31 : 0);
}
#endif
