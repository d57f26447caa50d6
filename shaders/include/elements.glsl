// Loading and storing elements of any type as bits, with no optional feature. Include common.glsl
// first.
//
// An element of 1 << `size` bytes travels in the low bits of a uvec4, and the rest is 0. A run is
// `count` neighbours, 1, 2 or 4, which lie on a multiple of their joint size or of 16 bytes. Both
// numbers are known when compiling.
#include "bytes.glsl"

struct Run {
    uvec4 at[4];
};

uvec4 load_element(uvec2 base, int element, uint size) {
    return load_bytes(address_of(base, element, size), 1u << size);
}

void store_element(uvec2 base, int element, uint size, uvec4 bits) {
    store_bytes(address_of(base, element, size), 1u << size, bits);
}

// The 16 bytes from number `piece` on, or all of a run that is shorter.
uvec4 load_piece(uvec2 address, uint size, uint count, uint piece) {
    if (16 * piece >= count << size) return uvec4(0);
    return load_bytes(word_address(address, int(4 * piece)), min(count << size, 16));
}

// The elements in 16 bytes, up to four.
Run run_of(uvec4 bits, uint size) {
    uvec4 low = bits, high = uvec4(0);
    if (size == 0) low = bits.xxxx >> uvec4(0, 8, 16, 24) & 0xff;
    if (size == 1) low = bits.xxyy >> uvec4(0, 16, 0, 16) & 0xffff;
    if (size == 3) low = bits.xzxz, high = bits.ywyw;
    return Run(uvec4[4](size == 4 ? bits : uvec4(low.x, high.x, 0, 0), uvec4(low.y, high.y, 0, 0),
                        uvec4(low.z, high.z, 0, 0), uvec4(low.w, high.w, 0, 0)));
}

Run load_run(uvec2 base, int element, uint size, uint count) {
    const uvec2 address = address_of(base, element, size);
    Run run = run_of(load_piece(address, size, count, 0), size);
    const uvec4 next = load_piece(address, size, count, 1);
    if (size == 3) run.at[2].xy = next.xy, run.at[3].xy = next.zw;
    if (size == 4) {
        run.at[1] = next;
        run.at[2] = load_piece(address, size, count, 2);
        run.at[3] = load_piece(address, size, count, 3);
    }
    return run;
}

void store_piece(uvec2 address, uint size, uint count, uint piece, uvec4 bits) {
    if (16 * piece < count << size)
        store_bytes(word_address(address, int(4 * piece)), min(count << size, 16), bits);
}

void store_run(uvec2 base, int element, uint size, uint count, Run run) {
    const uvec2 address = address_of(base, element, size);
    const uvec4 low = uvec4(run.at[0].x, run.at[1].x, run.at[2].x, run.at[3].x);
    uvec4 a = low, b = run.at[1];
    if (size == 0) a.x = low.x | low.y << 8 | low.z << 16 | low.w << 24;
    if (size == 1) a.xy = low.xz | low.yw << 16;
    if (size == 3) a = uvec4(run.at[0].xy, run.at[1].xy), b = uvec4(run.at[2].xy, run.at[3].xy);
    if (size == 4) a = run.at[0];
    store_piece(address, size, count, 0, a);
    store_piece(address, size, count, 1, b);
    store_piece(address, size, count, 2, run.at[2]);
    store_piece(address, size, count, 3, run.at[3]);
}
