// Sums over a workgroup, in a tree of four branches whose levels lie one after the other.
shared uint tree[WORKGROUP * 4 / 3];

// The sum of the values of the invocations before this one. A barrier must part two calls.
uint sum_before(uint value, out uint total) {
    uint before = 0;
    total = value;
    [[unroll]] for (uint level = 0; level < 5; level++) {
        const uint width = 1u << 2 * level, block = gl_LocalInvocationID.x / width;
        if (width >= WORKGROUP) break;
        const uint first = (WORKGROUP - WORKGROUP / width) / 3 * 4 + (block & ~3u);
        if (gl_LocalInvocationID.x % width == 0) tree[first + block % 4] = total;
        barrier();
        total = 0;
        [[unroll]] for (uint i = 0; i < 4; i++)
            if (i * width < WORKGROUP) {
                if (i == block % 4) before += total;
                total += tree[first + i];
            }
    }
    return before;
}
