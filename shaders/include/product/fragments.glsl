// Cooperative matrices, here called fragments. The shader has declared TILE_M, TILE_N and TILE_K.
//
// A subgroup owns BLOCKS_M x BLOCKS_N fragments of sums, and a workgroup has SUBGROUPS_N subgroups
// side by side. Shared memory counts in units of 16 bytes, and the host says how many there are.
//
//   FRAGMENT_M, _N, _K  a shape that the device lists
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#ifdef MATRIX_BF16
#extension GL_EXT_bfloat16 : require
#define narrow bfloat16_t
#define narrow_from_bits uintBitsToBFloat16EXT
#define bits_of_narrow bfloat16BitsToUintEXT
#else
#define narrow float16_t
#define narrow_from_bits uint16BitsToFloat16
#define bits_of_narrow float16BitsToUint16
#endif

layout(constant_id = 20) const uint FRAGMENT_M = 16;
layout(constant_id = 21) const uint FRAGMENT_N = 16;
layout(constant_id = 22) const uint FRAGMENT_K = 16;
layout(constant_id = 23) const uint BLOCKS_M = 1;
layout(constant_id = 24) const uint BLOCKS_N = 1;
layout(constant_id = 25) const uint SUBGROUP = 32;
layout(constant_id = 26) const uint SHARED_UNITS = 1024;

#define FragmentA coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

// Of split f32, with the small terms first.
FragmentC with_split_product(FragmentC sums, FragmentA a_high, FragmentA a_low, FragmentB b_high, FragmentB b_low) {
    sums = coopMatMulAdd(a_low, b_high, sums);
    sums = coopMatMulAdd(a_high, b_low, sums);
    return coopMatMulAdd(a_high, b_high, sums);
}

const uint PANEL_M = BLOCKS_M * FRAGMENT_M, PANEL_N = BLOCKS_N * FRAGMENT_N;  // a subgroup's share
const uint SUBGROUPS_N = TILE_N / PANEL_N;

// A fragment must start at a multiple of 16 bytes, but compilers align a shared array to its element only. So every shared
// variable of a shader that loads fragments is whole units long.
shared uvec4 units[SHARED_UNITS];

void wait_for_subgroup() {
    if (WIDENS_SUBGROUP_BARRIERS) memoryBarrier(gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
    else controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}
