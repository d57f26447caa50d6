// Cooperative matrices, here called fragments, and how slices of a and b lie in shared memory.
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
#include "matmul.glsl"
#include "units.glsl"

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

const uint PANEL_M = BLOCKS_M * FRAGMENT_M, PANEL_N = BLOCKS_N * FRAGMENT_N;  // a subgroup's share
const uint SUBGROUPS_N = TILE_N / PANEL_N;

shared uvec4 units[SHARED_UNITS];

// A slice keeps its operand's orientation. An odd pitch spreads its lines over the banks.
uint units_in_line(Source source) {
    return (source.along_k ? TILE_K : source.size) / 8;
}

uint pitch_of(Source source) {
    return units_in_line(source) | 1;
}

uint slice_units(Source source) {
    return (source.along_k ? source.size : TILE_K) * pitch_of(source);
}

// One unit of a slice: where it starts in the slice, and where it goes in shared memory.
struct Unit {
    uint across, k, place;
    bool exists;
};

// This invocation's unit number `load`.
Unit own_unit(Source source, uint load) {
    const bool exists = has_turn(load, source.size * TILE_K / 8);
    const uint per_line = units_in_line(source);
    uvec2 run = own_run(load, per_line);
    // Eight neighbours store at once. If they span lines, they take lines that share no bank.
    if ((per_line == 2 || per_line == 4) && LOADERS % 32 == 0) {
        const uint first = own_run(0, per_line).x, together = 8 / per_line;
        run.x = first & ~7u | first % together * per_line | first % 8 / together;
        run.x += load * (LOADERS / per_line);
    }
    const uint place = run.x * pitch_of(source) + run.y;
    if (!exists) run = uvec2(0);
    return source.along_k ? Unit(run.x, 8 * run.y, place, exists)
                          : Unit(8 * run.y, run.x, place, exists);
}

// `length` elements that take 16 bytes.
uvec4 fetch_unit(Source source, uint across, uint k, uint length) {
    const Run run = locate_run(source, across, k, length);
    if (!source.wide) return load_ragged_unit(run.address, run.count * (16 / length), source.base);
    return run.count > 0 ? WordQuads(source.base).quads[run.index] : uvec4(0);
}

uint place_of(Source source, uint across, uint k) {
    return source.along_k ? across * pitch_of(source) + k / 8 : k * pitch_of(source) + across / 8;
}

FragmentA shared_a(Source a, uint start, uint row, uint k) {
    FragmentA fragment;
    const uint place = start + place_of(a, row, k);
    if (a.along_k)
        coopMatLoad(fragment, units, place, pitch_of(a), gl_CooperativeMatrixLayoutRowMajor);
    else coopMatLoad(fragment, units, place, pitch_of(a), gl_CooperativeMatrixLayoutColumnMajor);
    return fragment;
}

FragmentB shared_b(Source b, uint start, uint column, uint k) {
    FragmentB fragment;
    const uint place = start + place_of(b, column, k);
    if (b.along_k)
        coopMatLoad(fragment, units, place, pitch_of(b), gl_CooperativeMatrixLayoutColumnMajor);
    else coopMatLoad(fragment, units, place, pitch_of(b), gl_CooperativeMatrixLayoutRowMajor);
    return fragment;
}
