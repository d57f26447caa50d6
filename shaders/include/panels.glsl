// The form in which matmul_pack.comp hands a and b to matmul_packed.comp.
//
// A panel is the lines that one subgroup multiplies. It is a row of steps, each FRAGMENT_K deep and
// padded with zeros. A step holds the panel's fragments, each contiguous. With PLANES = 2 the
// elements are f32, scaled and split: each fragment comes as a high and then a low part, and the
// panel starts with one extra step that holds a word for each line, the exponent that unscales it.
//
//   BY_LANE  a fragment is stored as its invocations hold it, so that each loads one unit. That
//            relies on the driver's arrangement being the same in both shaders.
#include "matmul_fragments.glsl"
#include "split.glsl"

layout(constant_id = 28) const uint PLANES = 1;
layout(constant_id = 29) const bool BY_LANE = false;

layout(buffer_reference, buffer_reference_align = 16) buffer Step { uvec4 units[]; };

const uint A_UNITS = FRAGMENT_M * FRAGMENT_K / 8, B_UNITS = FRAGMENT_N * FRAGMENT_K / 8;
const uint HEADER_STEPS = PLANES - 1;

// Some GPUs hold each element in several invocations.
bool goes_by_lane() {
    FragmentA a;
    FragmentB b;
    return BY_LANE && a.length() == 8 && b.length() == 8;
}

// Any order is right. In this one, NVIDIA's matrix units take a unit as it was loaded.
uint word_of_element(uint element, bool is_b) {
    return is_b ? element / 2 : element / 4 + (element & 2);
}
