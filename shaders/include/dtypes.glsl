// The floating types among the values of vkern_dtype.
const uint F32 = 1, F16 = 5, BF16 = 6, F64 = 7;
