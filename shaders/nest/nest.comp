// A loop nest: rows, which are independent, and in each row one or more loops over its positions.
// A loop loads elements, runs steps on them, stores some and reduces others. Steps between the loops
// finish the reductions, and work on their results. Without a reduction, all is one row.
//
// LANES invocations share a row, and the rest of the workgroup takes other rows. In a round of a
// loop, each takes UNROLL units, LANES apart. A row may be split among workgroups. If it takes only
// one round, its elements stay in registers from loop to loop.
//
// As a hook, it runs one round for a kernel that calls it, and takes and gives elements by ports.
//
// The shader interprets a program, which lib/kernels/nest/code.h describes. It keeps to the rules of
// lib/spirv/fold/fold.h, which leaves only what that program computes.
//
// Builds: 32 64
// Folded
#version 450
#extension GL_GOOGLE_include_directive : require
#include "shuffles.glsl"
#include "nest/program.glsl"
#include "nest/speculation.glsl"

layout(constant_id = 7) const uint LANES = 1;
layout(constant_id = 8) const bool IS_ALONG = true;  // Units lie along a row, and not across rows.
layout(constant_id = 11) const uint PHASES = 1;
layout(constant_id = 12) const uint LEVELS = 0;  // of totals; 0 for a single round
layout(constant_id = 13) const bool HAS_ROWS = false;
layout(constant_id = 14) const bool IS_SPLIT = false;

layout(constant_id = 10) const uint SHARED_WORDS = 1;
shared uint shared_words[SHARED_WORDS];

#include "nest/reductions.glsl"
#include "nest/tiles.glsl"

// The first arguments. Those that cannot matter are left out.
#define UNITS argument(0)
#define ROUNDS argument(1)
#define GROUPS argument(LEVELS > 0 ? 2 : 1)  // the splits of a row, or else the workgroups of a split

// The phases follow the instructions. Each says where its four sections start, and where it ends.
const uint ROW_STEPS = 0, FETCHES = 1, STEPS = 2, SINKS = 3, END = 4;
#define START_OF(phase, section) program_word(INSTRUCTIONS * INSTRUCTION_WORDS + 4 * (phase) + (section))
#define FOR_SECTION(at, phase, section) \
    for (uint at = START_OF(phase, section); at < START_OF(phase, section + 1); at++)
#define FOR_REDUCTIONS(at, phase) FOR_SECTION(at, phase, SINKS) if (KIND(at) == REDUCE)

const uint SEAT_ROW = 0, SEAT_SPLIT = 1, SEAT_LANE = 2, SEAT_UNIT = 3, SEAT_ELEMENT = 4, SEAT_MATRIX = 5,
           SEAT_LINE = 6, SEAT_COLUMN = 7;
uint seat[4];

// Neighbouring workgroups, and neighbouring invocations, take neighbouring memory.
void take_seat() {
    const uint group = group_index(), rows = WORKGROUP / LANES;
    uint row_group = HAS_ROWS ? group : 0, split = HAS_ROWS ? 0 : group;
    if (HAS_ROWS && IS_SPLIT) {
        const uint slow = group / GROUPS, fast = group - slow * GROUPS;
        row_group = IS_ALONG ? slow : fast, split = IS_ALONG ? fast : slow;
    }
    const uint own = invocation_index();
    const uint fast = IS_ALONG ? LANES : rows;
    const uint quotient = fast == WORKGROUP ? 0 : own / fast, rest = fast == WORKGROUP ? own : own % fast;
    seat[SEAT_ROW] = row_group * rows + (IS_ALONG ? quotient : rest);
    seat[SEAT_SPLIT] = split;
    seat[SEAT_LANE] = IS_ALONG ? rest : quotient;
}

void take_callers_seat() {
    caller = PORT_OF_CALLER;
    const uvec4 given = PORT_OF_SEAT;
    seat[SEAT_ROW] = given.x, seat[SEAT_SPLIT] = given.y, seat[SEAT_LANE] = given.z;
}

// There the unit's number only tells whether it exists.
uint seat_in_tile(const uint which, const uint slot) {
    const uvec2 place = place_of_unit(slot);
    if (which == SEAT_MATRIX) return matrix;
    if (which == SEAT_UNIT) return all(lessThan(place, tile_size)) ? 0 : ~0u;
    return within_matrix(place, uvec2(1, VECTOR))[which - SEAT_LINE];
}

uint seat_of(const uint which, const uint n) {
    if (which == SEAT_ELEMENT) return n % VECTOR;
    if (TILE > 0) return seat_in_tile(which, n / VECTOR);
    if (HOOK == HOOK_OF_UNITS) {
        const uvec4 port = PORT_OF_UNIT(n / VECTOR);
        return which == SEAT_UNIT ? port.x : 0;
    }
    return seat[which] + (which == SEAT_UNIT ? n / VECTOR * LANES : 0);
}

// The operands are the offset, and how many elements of the unit exist. Up to 16 bytes are loaded
// whole even so, which their alignment makes safe.
void load_unit(const uint at, const uint first) {
    const uint size = DETAIL(at, 1), offset = operand(at, 0, first).x;
    Run run = run_of(load_at(at, offset, min(VECTOR, 16 >> size)), size);
    if (size == 3 && VECTOR == 4) {
        const uvec4 rest = load_at(at, offset + (operand(at, 1, first).x > 2 ? 2 : 0), 2);
        run.at[2].xy = rest.xy, run.at[3].xy = rest.zw;
    }
    for (uint i = 0; i < VECTOR; i++) REGISTER(at, first + i) = run.at[i];
}

// The operands are the value, how many elements of the unit exist, and the offset.
void store_one(const uint at, const uint n, const uint further) {
    const uint needed = HAS(at, MAY_BE_PARTIAL) ? n % VECTOR : 0;
    if (operand(at, 1, n).x > needed)
        store_element(base_of(DETAIL(at, 0)), int(operand(at, 2, n).x + further), DETAIL(at, 1),
                      operand(at, 0, n));
}

void store_unit(const uint at, const uint first) {
    Run run;
    for (uint i = 0; i < VECTOR; i++) run.at[i] = operand(at, 0, first + i);
    for (uint i = 0; i < VECTOR && HAS(at, HAS_UNROUNDED); i += 2) {
        run.at[i].x = narrow_pair(uintBitsToFloat(uvec2(run.at[i].w, run.at[i + 1].w)), F16);
        run.at[i + 1].x = 0;
    }
    if (operand(at, 1, first).x >= VECTOR)
        store_run(base_of(DETAIL(at, 0)), int(operand(at, 2, first).x), DETAIL(at, 1), VECTOR, run);
    else if (HAS(at, MAY_BE_PARTIAL))
        for (uint i = 0; i + 1 < VECTOR; i++) store_one(at, first + i, i);
}

// An element that passes a port must behave as one from memory. The first detail is its size.
uvec4 passed(const uint at, uvec4 bits) {
    const uint words = max((1 << DETAIL(at, 0)) / 4, 1);
    for (uint i = 0; i < 4; i++) bits[i] = i >= words ? 0 : bits[i] ^ (HAS(at, IS_IN_RANGE) ? 0 : opaque_zero());
    return bits;
}

uvec4 value_of(const uint at, const uint n) {
    const uint kind = KIND(at), detail = DETAIL(at, 0);
    if (kind == APPLY)
        return apply(at, uvec4[4](operand(at, 0, n), operand(at, 1, n), operand(at, 2, n), operand(at, 3, n)), true);
    if (kind == ARGUMENT) return uvec4(argument(detail), DETAIL(at, 1) > 1 ? argument(detail + 1) : 0, 0, 0);
    if (kind == SEAT) return uvec4(seat_of(detail, n), 0, 0, 0);
    if (kind == LOAD) return load_at(at, operand(at, 0, n).x, 1);
    if (kind == ADDRESS) return packed(base_of(detail));
    if (kind == TAKE) return passed(at, PORT_OF_ELEMENT(n));
    if (kind == LOAD_STAGED) return load_to_stage(at, n);
    if (kind == SHIFT) return operand(at, (n % VECTOR + detail) / VECTOR, n - n % VECTOR + (n + detail) % VECTOR);
    if (kind == RESULT) return result_at(at, n);
    return uvec4(detail, 0, 0, 0);
}

void run(const uint at) {
    const uint kind = KIND(at);
    for (uint n = 0; n < (HAS(at, BY_SLOT) ? HELD : VECTOR); n += HAS(at, BY_ELEMENT) ? 1 : VECTOR) {
        if (kind == CHECK) check(operand(at, 0, n).x, DETAIL(at, 0));
        else if (kind == STORE) store_one(at, n, 0);
        else if (kind == GIVE) PORT_OF_ELEMENT(n) = passed(at, operand(at, 0, n));
        else if (kind == LOAD_RUN && n % VECTOR == 0) load_unit(at, n);
        else if (kind == STORE_RUN && n % VECTOR == 0) store_unit(at, n);
        else if (kind != LOAD_RUN && kind != STORE_RUN) REGISTER(at, n) = value_of(at, n);
    }
}

// An operand of element number `turn`. What this loop has made is in the spare registers.
uvec4 operand_again(const uint at, const uint i, const uint first, const uint turn) {
    if (SOURCE(at, i) >= first) return REGISTER(SOURCE(at, i), SPARE);
    return picked(SOURCE(at, i), turn);
}

uvec4 value_again(const uint at, const uint first, const uint turn) {
    const uint kind = KIND(at), detail = DETAIL(at, 0), element = turn % VECTOR;
    uvec4 operands[4];
    for (uint i = 0; i < 4; i++) operands[i] = operand_again(at, i, first, turn);
    if (kind == APPLY) return apply(at, operands, false);
    if (kind == SEAT && HOOK != HOOK_OF_UNITS) return packed(seat_of(detail, turn));
    if (kind == LOAD) return load_at(at, operands[0].x, 1);
    if (kind == LOAD_RUN) {
        const bool is_past_end = HAS(at, MAY_BE_PARTIAL) && element >= operands[1].x;
        return load_at(at, operands[0].x + (is_past_end ? 0 : element), 1);
    }
    if (kind != SHIFT) return picked(at, turn);
    const uint run = SOURCE(at, 0), later = SOURCE(at, 1), place = element + detail;
    const uint offsets[2] = uint[2](operand_again(run, 0, first, turn).x, operand_again(later, 0, first, turn).x);
    const uint offset = (place < VECTOR ? offsets[0] : offsets[1]) + place % VECTOR;
    return load_at(run, offset, 1);
}

// Runs the steps again, with all their branches. It is a loop, so that their code stands only once,
// and it loads their inputs anew, so that those need not stay in registers. NVIDIA's compiler would
// unroll it if it knew the count.
void redo(const uint phase) {
    const uint first = START_OF(phase, FETCHES);
    [[dont_unroll]] for (uint turn = 0; turn < HELD + opaque_zero(); turn++)
        for (uint at = first; at < START_OF(phase, SINKS) && KIND(at) != CHECK; at++) {
            const uvec4 result = value_again(at, first, turn);
            REGISTER(at, SPARE) = result;
            for (uint n = 0; n < HELD && HAS(at, IS_READ_LATER); n++)
                if (first_alike(at, n) == n) {
                    const uvec4 before = REGISTER(at, n);
                    REGISTER(at, n) = turn == n ? result : before;
                }
        }
}

void run_round(const uint phase, const uint first_unit) {
    seat[SEAT_UNIT] = first_unit + seat[SEAT_LANE];
    has_doubt = false;
    FOR_SECTION(at, phase, FETCHES) run(at);
    if (COLUMN_WORDS > 0) {
        FOR_SECTION(at, phase, FETCHES) if (KIND(at) == LOAD_STAGED) exchange(at, false);
        barrier();
        FOR_SECTION(at, phase, FETCHES) if (KIND(at) == LOAD_STAGED) exchange(at, true);
    }
    FOR_SECTION(at, phase, STEPS) run(at);
    [[dont_flatten]] if (has_doubt) redo(phase);
    FOR_SECTION(at, phase, SINKS) {
        if (KIND(at) == REDUCE) add_round(at);
        else run(at);
    }
}

void run_loop(const uint phase) {
    const uint in_round = UNROLL * LANES, in_split = LEVELS > 0 ? ROUNDS * in_round : in_round;
    const uint first = seat[SEAT_SPLIT] * in_split;
    FOR_REDUCTIONS(at, phase) begin_reduction(at);
    if (LEVELS == 0) {
        run_round(phase, first);
    } else {
        const uint end = min(first + in_split, UNITS);
        [[dont_unroll]] for (uint unit = first; unit < end; unit += in_round) {
            run_round(phase, unit);
            [[dont_flatten]] if (LEVELS == 2 && (unit - first) / in_round % 16 == 15)
                FOR_REDUCTIONS(at, phase) set_aside(at);
        }
    }
    FOR_REDUCTIONS(at, phase) {
        end_reduction(at);
        join_lanes(at, seat[SEAT_LANE], phase + 2 < PHASES);
    }
}

// The last phase has no loop.
void main() {
    if (PHASES == 0) catalogue();
    if (HOOK != 0) take_callers_seat();
    else take_seat();
    if (TILE > 0) find_tile();
    for (uint phase = 0; phase < PHASES; phase++) {
        FOR_SECTION(at, phase, ROW_STEPS) run(at);
        if (phase + 1 < PHASES) run_loop(phase);
    }
}
