// As vkern_dtype.
#ifndef DTYPES_GLSL
#define DTYPES_GLSL
const uint F32 = 1, I32 = 2, U32 = 3, I64 = 4, F16 = 5, BF16 = 6, F64 = 7, BOOL = 8, C64 = 9,
           C128 = 10;
#endif
