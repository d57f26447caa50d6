// Finishing a split sum in its own dispatch. No workgroup may wait for another, but the last to finish
// can know that it is, and add up the parts of all. The host's side is lib/kernels/product/counters.h.
layout(buffer_reference, buffer_reference_align = 4) coherent buffer Counter { uint count; };
layout(buffer_reference, buffer_reference_align = 16) coherent buffer Parts { real4 quads[]; };

struct Splits {
    uvec2 parts, counters;
    uint tiles, count, depth;  // The last is that of all together.
};

shared uvec4 finished_before;  // x counts. It is a whole unit for the sake of product/fragments.glsl.

// All invocations call it, once they have stored their Parts. The counter is left as 0 again.
bool is_last_to_finish(uvec2 counters, uint tile, uint splits) {
    memoryBarrierBuffer();
    barrier();
    if (gl_LocalInvocationID.x == 0) {
        Counter own = Counter(word_address(counters, int(tile)));
        finished_before.x = atomicAdd(own.count, 1);
        if (finished_before.x + 1 == splits) own.count = 0;
        memoryBarrierBuffer();
    }
    barrier();
    return finished_before.x + 1 == splits;
}
