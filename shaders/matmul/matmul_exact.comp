// Products of 64-bit integers, which wrap. It adds to a row-major result that starts as 0.
//
// An invocation sums one slice of one element: every `slices`-th k. Atomics gather the slices, since
// these sums are the same in any order.
#version 450
#include "common.glsl"
#include "elements.glsl"

const uint SIZE = 3;

layout(push_constant) uniform Push {
    uvec2 a, b, c;
    uint first_group;
    uint m, n, k, outputs, slices;
    uint slices_are_neighbours;  // rather than the result's columns
    int a_batch, a_row, a_column;
    int b_batch, b_row, b_column;
} push;

uvec2 product_of(uvec2 x, uvec2 y) {
    uint high, low;
    umulExtended(x.x, y.x, high, low);
    return uvec2(low, high + x.x * y.y + x.y * y.x);
}

void add_to_result(uint element, uvec2 sum) {
    const uvec2 address = address_of(push.c, int(element), SIZE);
    const uint before = atomicAdd(Words1(address).words, sum.x);
    atomicAdd(Words1(word_address(address, 1)).words, add64(uvec2(before, 0), sum).y);
}

void main() {
    const uint invocation = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (invocation >= push.outputs * push.slices) return;
    const bool by_slices = push.slices_are_neighbours != 0;
    const uint slice = by_slices ? invocation % push.slices : invocation / push.outputs;
    const uint element = by_slices ? invocation / push.slices : invocation % push.outputs;
    const int column = int(element % push.n), row = int(element / push.n % push.m);
    const int batch = int(element / push.n / push.m);
    const int a_first = batch * push.a_batch + row * push.a_row;
    const int b_first = batch * push.b_batch + column * push.b_column;
    uvec2 sum = uvec2(0);
    for (uint k = slice; k < push.k; k += push.slices) {
        const uvec2 x = load_element(push.a, a_first + int(k) * push.a_column, SIZE).xy;
        const uvec2 y = load_element(push.b, b_first + int(k) * push.b_row, SIZE).xy;
        sum = add64(sum, product_of(x, y));
    }
    add_to_result(element, sum);
}
