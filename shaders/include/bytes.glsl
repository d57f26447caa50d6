// Memory by bytes, through the words around them, which needs no optional feature. Include common.glsl
// first.

// Of an element of 1 << `size` bytes.
uvec2 address_of(uvec2 base, int element, uint size) {
    return add64(base, uvec2(element << size, size == 0 ? element >> 31 : element >> (32 - size)));
}

// Less than a word comes from the word around it, which lies in the same buffer.
uvec4 load_bytes(uvec2 address, uint bytes) {
    if (bytes >= 4) return load_words(address, 0, bytes / 4);
    const uint word = load_word(uvec2(address.x & ~3u, address.y), 0);
    return uvec4(bitfieldExtract(word, int(8 * (address.x & 3)), int(8 * bytes)), 0, 0, 0);
}

// Other invocations may be writing the rest of a word, so less than that takes atomics.
void store_bytes(uvec2 address, uint bytes, uvec4 bits) {
    if (bytes >= 4) {
        store_words(address, 0, bytes / 4, bits);
        return;
    }
    const uint shift = 8 * (address.x & 3), mask = ((1u << (8 * bytes & 31)) - 1) << shift;
    const uvec2 word = uvec2(address.x & ~3u, address.y);
    atomicAnd(Words1(word).words, ~mask);
    atomicOr(Words1(word).words, bits.x << shift & mask);
}

// The first `bytes` of up to `words` words from any address, and zeros after. It reads only words that hold
// one of those bytes. `words` is known when compiling.
uvec4 load_ragged_bytes(uvec2 address, uint bytes, uint words) {
    const uint skew = address.x & 3, end = bytes > 0 ? skew + bytes : 0;
    address.x -= skew;
    uint around[5];
    [[unroll]] for (uint i = 0; i < 5; i++) around[i] = i <= words && 4 * i < end ? load_word(address, int(i)) : 0;
    uvec4 found = uvec4(0);
    [[unroll]] for (uint i = 0; i < words; i++) {
        const uint joined = around[i] >> 8 * skew | around[i + 1] << 8 << 24 - 8 * skew;
        found[i] = bytes >= 4 * i + 4 ? joined : bytes > 4 * i ? joined & (1u << 8 * (bytes & 3)) - 1 : 0;
    }
    return found;
}
