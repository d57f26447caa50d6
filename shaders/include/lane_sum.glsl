// Adds up the quads of LANES_K invocations that share some outputs, in a fixed order.
// The shader declares LANES_K, SUM_QUADS and `real4 sums[SUM_QUADS]` first.
const uint QUADS_AT_ONCE = SUM_QUADS < 4 ? SUM_QUADS : 4;
shared real4 lane_sums[LANES_K == 1 ? 1 : QUADS_AT_ONCE * WORKGROUP];

// All invocations must call it. Lanes are `spacing` invocations apart, and lane 0 gets the totals.
void add_up_lanes(uint lane, uint spacing) {
    if (LANES_K == 1) return;
    [[unroll]] for (uint first = 0; first < SUM_QUADS; first += QUADS_AT_ONCE) {
        for (uint half_way = LANES_K / 2; half_way > 0; half_way /= 2) {
            [[unroll]] for (uint i = 0; i < QUADS_AT_ONCE; i++)
                if (lane >= half_way && lane < 2 * half_way)
                    lane_sums[i * WORKGROUP + gl_LocalInvocationID.x] = sums[first + i];
            barrier();
            [[unroll]] for (uint i = 0; i < QUADS_AT_ONCE; i++)
                if (lane < half_way)
                    sums[first + i] +=
                        lane_sums[i * WORKGROUP + gl_LocalInvocationID.x + half_way * spacing];
        }
        barrier();
    }
}
