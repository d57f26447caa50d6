// Loading 16 bytes, a unit, from any even address.

// The first `bytes` of them, and zeros after. It reads only aligned units that hold one of those
// bytes, or with none, the unit at `safe`. No branch parts its loads from the next call's.
uvec4 load_ragged_unit(uvec2 address, uint bytes, uvec2 safe) {
    if (bytes == 0) address = safe;
    const uint skew = address.x & 15;
    address.x -= skew;
    uvec4 low = load_words(address, 0, 4);
    uvec4 high = load_words(address, skew + bytes > 16 ? 4 : 0, 4);
    const bvec4 two_words = bvec4((skew & 8) != 0), one_word = bvec4((skew & 4) != 0);
    low = mix(low, uvec4(low.zw, high.xy), two_words);
    high = mix(high, high.zwzw, two_words);
    low = mix(low, uvec4(low.yzw, high.x), one_word);
    high = mix(high, high.yyyy, one_word);
    low = mix(low, low >> 16 | uvec4(low.yzw, high.x) << 16, bvec4((skew & 2) != 0));
    const uvec4 starts = uvec4(0, 4, 8, 12);
    low = mix(low & 0xffff, low, greaterThan(uvec4(bytes), starts + 2));
    return mix(uvec4(0), low, greaterThan(uvec4(bytes), starts));
}
