// Adds up the quads of LANES_K invocations that share some outputs, in a fixed order.
// The shader declares LANES_K, SUM_QUADS and `real4 sums[SUM_QUADS]` first, and LANE_SPACING, which is
// how many invocations apart the lanes are.
const uint QUADS_AT_ONCE = SUM_QUADS < 4 ? SUM_QUADS : 4;
const uint LANES_SPAN = LANES_K == 1 ? 1 : LANES_K * LANE_SPACING;
shared real4 lane_sums[1 + uint(LANES_SPAN > SHUFFLING_LANES) * (QUADS_AT_ONCE * WORKGROUP - 1)];

void add_through_memory(uint lane, uint first, uint half_way) {
    const uint own = invocation_index();
    [[unroll]] for (uint i = 0; i < QUADS_AT_ONCE; i++)
        if (lane >= half_way && lane < 2 * half_way) lane_sums[i * WORKGROUP + own] = sums[first + i];
    barrier();
    [[unroll]] for (uint i = 0; i < QUADS_AT_ONCE; i++)
        if (lane < half_way)
            sums[first + i] += lane_sums[i * WORKGROUP + own + half_way * LANE_SPACING];
}

// All invocations must call it, and lane 0 gets the totals.
void add_up_lanes(uint lane) {
    uint half_way = LANES_K / 2;
    for (; half_way > 0 && half_way * LANE_SPACING >= SHUFFLING_LANES; half_way /= 2)
        [[unroll]] for (uint first = 0; first < SUM_QUADS; first += QUADS_AT_ONCE) {
            add_through_memory(lane, first, half_way);
            if (first + QUADS_AT_ONCE < SUM_QUADS) barrier();
        }
    for (; SHUFFLING_LANES > 1 && half_way > 0; half_way /= 2)
        [[unroll]] for (uint i = 0; i < SUM_QUADS; i++)
            sums[i] += subgroupShuffleXor(sums[i], half_way * LANE_SPACING);
}
