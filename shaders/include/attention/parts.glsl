// Merging the parts of a softmax that has been taken over different keys, in a fixed order.
#include "last_to_finish.glsl"

struct Part {
    real4 sums;
    real largest, total;
};

#define NO_PART Part(real4(0), LOWEST, real(0))

Part merged(Part a, Part b) {
    const real largest = max(a.largest, b.largest);
    const real of_a = exponential(a.largest - largest), of_b = exponential(b.largest - largest);
    return Part(a.sums * of_a + b.sums * of_b, largest, a.total * of_a + b.total * of_b);
}

Part merged_splits(uint row_index, uint quad) {
    const uint IN_FLIGHT = 8;
    Parts parts = Parts(element_address(push.statistics, 4 * int(first_quad_of_part(row_index, 0)), REAL_TYPE));
    Part all = NO_PART;
    [[dont_unroll]] for (uint first = 0; first < push.splits; first += IN_FLIGHT) {
        real4 sums[IN_FLIGHT], outcomes[IN_FLIGHT];
        [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++) {
            const uint start = min(first + i, push.splits - 1) * PART_QUADS;
            sums[i] = parts.quads[start + quad];
            outcomes[i] = parts.quads[start + PART_QUADS - 1];
        }
        [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++)
            if (first + i < push.splits) all = merged(all, Part(sums[i], outcomes[i].x, outcomes[i].y));
    }
    return all;
}

void store_whole(uint row_index, uint quad, Part whole) {
    store_sums(result_epilogue(), 0, Sums(true, int(row_index * WIDTH + 4 * quad), 0, 0, normalized(whole.sums, whole.total)));
    store_waiting(result_epilogue());
}
