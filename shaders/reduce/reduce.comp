// One pass of a reduction of a fused expression: (outer, extent, inner) to (outer, splits, inner).
//
// LANES invocations share an output. Each loads UNROLL vectors, combines them pairwise, and does
// that `steps` times; then the lanes combine pairwise by shuffles and through shared memory. What is
// longer than that is split among workgroups, and left to the next pass. So no chain of additions is longer than
// `steps`, and the order depends on nothing but the shape and the constants.
//
//   VECTOR  elements in a load: along the reduced axis if that is the last, else across outputs
//   LANES   invocations for each output; the rest of the workgroup takes other outputs
//   UNROLL  loads in flight: a power of two
//
// Builds: 32 64
// Linked
#version 450
#include "shuffles.glsl"
const uint OWN_ARGUMENTS = 8;
#include "fused.glsl"

layout(constant_id = 11) const uint LANES = 1;
layout(constant_id = 12) const uint OPERATION = 0;
layout(constant_id = 13) const uint TYPE = F32;    // that is accumulated
layout(constant_id = 14) const uint FIRST_WORDS = 1;  // of a partial result, with its index
layout(constant_id = 15) const bool ROWS = false;  // inner is 1
layout(constant_id = 16) const bool FIRST_PASS = false;
layout(constant_id = 17) const bool LAST_PASS = false;
layout(constant_id = 18) const uint ELEMENTS = F32;  // the expression's type
layout(constant_id = 19) const uint SECOND_WORDS = 0;

#include "partials.glsl"

#define EXTENT argument(0)
#define INNER argument(1)
#define SPLITS argument(2)
#define STEPS argument(3)
#define COLUMNS argument(4)       // output vectors: outer * inner / ACROSS
#define INDEX_WEIGHT argument(5)  // what a step along the reduced axis adds to an index
#define DIVISOR uvec4(argument(6), argument(7), 0, 0)

const uint ALONG = ROWS ? VECTOR : 1, ACROSS = ROWS ? 1 : VECTOR;
const uint SLOTS = WORKGROUP / LANES;
const uint LOAD_STRIDE = LANES * ALONG;

const uint WORDS = FIRST_WORDS + SECOND_WORDS;

Partial partials[UNROLL * VECTOR], totals[4];

// Between passes, the second parts of `length` partial results for each output follow all first ones.
uvec2 second_parts(const uint operand, const uint length) {
    return address_of(base_of(operand), int(COLUMNS * ACROSS * length + 3 & ~3u), SIZE_OF(operand));
}

const uint SECOND_SIZE = 2 + SECOND_WORDS / 2;

// What lies past the end is replaced by the first element, so that no branch parts the loads.
void load_round(const uint origin, const uint start, const bool near_end) {
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        const uint position = start + slot * LOAD_STRIDE;
        const uint safe = near_end && position >= EXTENT ? 0 : position;
        load_inputs(slot, origin + safe * (ROWS ? 1 : INNER),
                    near_end && ROWS ? EXTENT - safe : VECTOR);
    }
}

uint position_in_round(const uint start, const uint n) {
    return start + n / VECTOR * LOAD_STRIDE + (ROWS ? n % VECTOR : 0);
}

// After the first pass, an element is the first part of a partial result already. Parts are made
// last, so that each is combined soon and few need a register at a time.
void make_partials(const uint origin, const uint start, const bool near_end) {
    [[unroll]] for (uint n = 0; n < UNROLL * VECTOR; n++) {
        const uint position = position_in_round(start, n);
        partials[n] = Partial(RESULT_AT(n / VECTOR, n % VECTOR), uvec4(0));
        if (FIRST_PASS) partials[n].first = term_of(partials[n].first);
        if (!FIRST_PASS && SECOND_WORDS > 0) {
            const uint index = origin + min(position, EXTENT - 1) * INNER + n % ACROSS;
            partials[n].second = load_element(second_parts(0, EXTENT), int(index), SECOND_SIZE);
        }
        if (INDEXED) partials[n].first[INDEX_AT] += position * INDEX_WEIGHT;
    }
    [[dont_flatten]] if (near_end)
        [[unroll]] for (uint n = 0; n < UNROLL * VECTOR; n++)
            if (position_in_round(start, n) >= EXTENT) partials[n] = identity();
    if (FIRST_PASS)
        [[unroll]] for (uint n = 0; n < UNROLL * VECTOR; n++)
            partials[n] = partial_of(partials[n].first);
}

// One flat loop for each level. Mesa 22 does not unroll a loop that doubles its counter, nor NVIDIA
// a nest with a condition, and both then keep the array in memory.
#define COMBINE_SLOTS(gap) \
    [[unroll]] for (uint n = 0; n < UNROLL / (2 * gap) * VECTOR; n++) { \
        const uint i = n / VECTOR * 2 * gap * VECTOR + n % VECTOR; \
        partials[i] = combined(partials[i], partials[i + gap * VECTOR], FIRST_PASS); \
    }

const bool ARE_WHOLE = TYPE_IS_WHOLE(ELEMENTS);
const bool SUMS_NARROW_INTEGERS = TYPE_SIZE(ELEMENTS) < 2 && ARE_WHOLE && OPERATION == SUM;

void add_round_to_totals() {
    COMBINE_SLOTS(1) COMBINE_SLOTS(2) COMBINE_SLOTS(4) COMBINE_SLOTS(8)
    [[unroll]] for (uint i = 0; i < VECTOR; i++) {
        // The exponent of so few elements fits its low word, and nothing need carry from that.
        if (FIRST_PASS && OPERATION == PROD) partials[i].second.xy = extended64(partials[i].second.x);
        // So does their sum. Two words for each byte would make the additions slower than memory.
        if (FIRST_PASS && SUMS_NARROW_INTEGERS) partials[i].first.xy = extended64(partials[i].first.x);
        totals[i] = accumulated(totals[i], partials[i]);
    }
}

void reduce_own_share(const uint origin, uint position) {
    totals[0] = totals[1] = totals[2] = totals[3] = identity();
    for (uint step = 0; step < STEPS && position < EXTENT; step++) {
        const bool near_end = position + (UNROLL - 1) * LOAD_STRIDE + ALONG > EXTENT;
        [[dont_flatten]] if (near_end) load_round(origin, position, true);
        else load_round(origin, position, false);
        evaluate_all();
        make_partials(origin, position, near_end);
        add_round_to_totals();
        position += UNROLL * LOAD_STRIDE;
    }
    if (ALONG >= 2) totals[0] = accumulated(totals[0], totals[1]);
    if (ALONG == 4) totals[0] = accumulated(totals[0], combined(totals[2], totals[3], false));
}

const uint LANE_SPACING = ROWS ? 1 : SLOTS;
const uint LANES_SPAN = LANES == 1 ? 1 : LANES * LANE_SPACING;
shared uint shared_words[LANES_SPAN > SHUFFLING_LANES ? WORKGROUP * ACROSS * WORDS : 1];
#define SHARED(word) shared_words[(i * WORDS + (word)) * WORKGROUP + invocation]

// Word by word, and not in a loop, for which NVIDIA's compiler keeps f64 totals in memory.
#define EACH_WORD(DO) DO(0) DO(1) DO(2) DO(3)

void share(const uint i, const uint invocation, const Partial partial) {
#define SHARE(word) \
    if (word < FIRST_WORDS) SHARED(word) = partial.first[word]; \
    if (word < SECOND_WORDS) SHARED(FIRST_WORDS + word) = partial.second[word];
    EACH_WORD(SHARE)
}

Partial shared_by(const uint i, const uint invocation) {
    Partial partial = Partial(uvec4(0), uvec4(0));
#define TAKE(word) \
    if (word < FIRST_WORDS) partial.first[word] = SHARED(word); \
    if (word < SECOND_WORDS) partial.second[word] = SHARED(FIRST_WORDS + word);
    EACH_WORD(TAKE)
    return partial;
}

void join_through_memory(const uint lane, const uint half_width) {
    if (lane >= half_width && lane < 2 * half_width)
        [[unroll]] for (uint i = 0; i < ACROSS; i++) share(i, invocation_index(), totals[i]);
    barrier();
    if (lane < half_width)
        [[unroll]] for (uint i = 0; i < ACROSS; i++)
            totals[i] = accumulated(totals[i], shared_by(i, invocation_index() + half_width * LANE_SPACING));
}

void join_by_shuffles(const uint half_width) {
    [[unroll]] for (uint i = 0; i < ACROSS; i++) {
        Partial other = Partial(uvec4(0), uvec4(0));
#define SHUFFLE(word) \
    if (word < FIRST_WORDS) other.first[word] = subgroupShuffleXor(totals[i].first[word], apart); \
    if (word < SECOND_WORDS) other.second[word] = subgroupShuffleXor(totals[i].second[word], apart);
        const uint apart = half_width * LANE_SPACING;
        EACH_WORD(SHUFFLE)
        totals[i] = accumulated(totals[i], other);
    }
}

// Leaves the result in lane 0. Each level writes other places than the last, so one barrier does.
void reduce_lanes(const uint lane) {
    [[unroll]] for (uint half_width = LANES / 2; half_width > 0; half_width /= 2) {
        if (SHUFFLING_LANES > 1 && half_width * LANE_SPACING < SHUFFLING_LANES) join_by_shuffles(half_width);
        else join_through_memory(lane, half_width);
    }
}

void main() {
    catalogue();
    const uint group = group_index();
    // Neighbouring workgroups, and neighbouring invocations, read neighbouring memory.
    const uint column_groups = (COLUMNS + SLOTS - 1) / SLOTS;
    const uint split = ROWS ? group % SPLITS : group / column_groups;
    const uint column_group = ROWS ? group / SPLITS : group % column_groups;
    const uint lane = ROWS ? invocation_index() % LANES : invocation_index() / SLOTS;
    const uint slot = ROWS ? invocation_index() / LANES : invocation_index() % SLOTS;
    const uint column = column_group * SLOTS + slot;
    const bool has_column = column < COLUMNS;

    const uint outer = ROWS ? column : column * ACROSS / INNER;
    const uint in_row = ROWS ? 0 : column * ACROSS - outer * INNER;
    const uint first = split * (STEPS * UNROLL * LOAD_STRIDE) + lane * ALONG;
    reduce_own_share(outer * EXTENT * INNER + in_row, has_column ? first : EXTENT);
    reduce_lanes(lane);
    if (!has_column || lane != 0) return;
    const int place = int((outer * SPLITS + split) * INNER + in_row);
    Run run, seconds;
    [[unroll]] for (uint i = 0; i < ACROSS; i++) {
        run.at[i] = LAST_PASS ? result_of(totals[i], DIVISOR) : totals[i].first;
        seconds.at[i] = totals[i].second;
    }
    store_run(base_of(INPUTS), place, SIZE_OF(INPUTS), ACROSS, run);
    if (!LAST_PASS && SECOND_WORDS > 0)
        store_run(second_parts(INPUTS, SPLITS), place, SECOND_SIZE, ACROSS, seconds);
}
