// Memory in cells, which are 32 bits, or 16 or 8 in the builds for such types. Each cell travels in
// the low bits of a uint of its own.
#include "common.glsl"

#if ELEMENT_BITS == 16
layout(buffer_reference, buffer_reference_align = 2) buffer Halves { uint16_t halves[]; };

uvec2 half_address(uvec2 base, int index) {
    return add64(base, uvec2(index << 1, index >> 31));
}

uvec4 spread_halves(uvec2 words) {
    return uvec4(words.x & 0xffff, words.x >> 16, words.y & 0xffff, words.y >> 16);
}

// `width` is 1, 2 or 4 cells, as for load_words.
uvec4 load_cells(uvec2 base, int cell, uint width) {
    const uvec2 address = half_address(base, cell);
    if (width == 1) return uvec4(uint(Halves(address).halves[0]), 0, 0, 0);
    return spread_halves(load_words(address, 0, width / 2).xy);
}

void store_cells(uvec2 base, int cell, uint width, uvec4 cells) {
    const uvec2 address = half_address(base, cell);
    if (width == 1) Halves(address).halves[0] = uint16_t(cells.x);
    else store_words(address, 0, width / 2, uvec4(cells.xz | cells.yw << 16, 0, 0));
}
#elif ELEMENT_BITS == 8
// This build needs no feature, and also serves 16-bit integers. The shader declares TYPE first.
#include "elements.glsl"
#define load_cells(base, cell, width) load_element(base, cell, TYPE_SIZE(TYPE) & 1)
#define store_cells(base, cell, width, cells) store_element(base, cell, TYPE_SIZE(TYPE) & 1, cells)
#else
#define load_cells load_words
#define store_cells store_words
#endif

uint load_cell(uvec2 base, int cell) {
    return load_cells(base, cell, 1).x;
}

void store_cell(uvec2 base, int cell, uint value) {
    store_cells(base, cell, 1, uvec4(value));
}
