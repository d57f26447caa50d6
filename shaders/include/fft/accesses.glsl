// Loading and storing the elements of a line, in memory or through hooks. A unit of a hook is one
// number, or two neighbouring reals that the pass takes as a complex one.
#include "hooks.glsl"

complex read_at(const uint position) {
    const int at = from_offset(position);
    if (!FROM_IS_COMPLEX && FROM_STEP != STEP_FAR) return complex(Reals(from_line).at[at], 0);
    if (!FROM_IS_COMPLEX) return complex(Reals(real_address(from_line, at)).at[0], 0);
    if (FROM_STEP != STEP_FAR) return Complexes(from_line).at[at];
    return Complexes(complex_address(from_line, at)).at[0];
}

void write_at(const uint position, const complex value) {
    const int at = to_offset(position);
    if (!TO_IS_COMPLEX && TO_STEP != STEP_FAR) Reals(to_line).at[at] = value.x;
    else if (!TO_IS_COMPLEX) Reals(real_address(to_line, at)).at[0] = value.x;
    else if (TO_STEP != STEP_FAR) Complexes(to_line).at[at] = value;
    else Complexes(complex_address(to_line, at)).at[0] = value;
}

void put_number(const uint slot, const uint vector, const complex value) {
    PORT_OF_ELEMENT(slot * vector) = bits_of(value);
    if (vector == 2) PORT_OF_ELEMENT(2 * slot + 1) = bits_of(value.yx);
}

complex get_number(const uint slot, const uint vector) {
    const complex first = complex_of(PORT_OF_ELEMENT(slot * vector));
    if (vector == 1) return first;
    return complex(first.x, complex_of(PORT_OF_ELEMENT(2 * slot + 1)).x);
}

// Code that loads runs twice for a prologue: to say what it wants, and with the answers.
const uint MOST_ASKED = HAS_FIRST_HOOK ? 4 * (32 + 1) : 1;
int asked[MOST_ASKED];
complex answers[MOST_ASKED];
uint asked_count = 0;
bool is_asking = false;

void answer_all() {
    for (uint first = 0; first < asked_count; first += FIRST_SLOTS) {
        for (uint slot = 0; slot < FIRST_SLOTS; slot++)
            place_unit(slot, true, asked[min(first + slot, asked_count - 1)], 1);
        call_hook(FIRST_HOOK, 0);
        for (uint slot = 0; slot < min(FIRST_SLOTS, asked_count - first); slot++)
            answers[first + slot] = get_number(slot, FIRST_VECTOR);
    }
}

#define LOADING(statement)                                                                         \
    if (HAS_FIRST_HOOK) {                                                                          \
        asked_count = 0, is_asking = true, statement, answer_all();                                \
        asked_count = 0, is_asking = false;                                                        \
    }                                                                                              \
    statement

complex loaded(const uint position) {
    if (!HAS_FIRST_HOOK) return read_at(position);
    asked[asked_count++] = line_offsets.x + from_offset(position);
    if (is_asking) return complex(0);
    return answers[asked_count - 1];
}

real load_real(const uint position) { return loaded(position).x; }
complex load_complex(const uint position) { return loaded(position) * signs; }

// Results wait for an epilogue until its slots are full. Their count must be a constant, so a store
// under a condition takes a slot either way.
uint offered_positions[HAS_OUTPUT_HOOK ? OUTPUT_SLOTS : 1];
bool are_wanted[HAS_OUTPUT_HOOK ? OUTPUT_SLOTS : 1];
uint offered_count = 0;
bool is_wanted = true;

#define STORING_IF(condition, statement)                                                           \
    if (HAS_OUTPUT_HOOK && !is_staging) {                                                          \
        const bool outer = is_wanted, inner = condition;                                           \
        is_wanted = outer && inner, statement, is_wanted = outer;                                  \
    } else if (condition) {                                                                        \
        statement;                                                                                 \
    }

bool is_staging = false; // The results go to shared memory first.

void store_offered() {
    if (offered_count == 0) return;
    for (uint slot = offered_count; slot < OUTPUT_SLOTS; slot++) {
        place_unit(slot, false, 0, 1);
        put_number(slot, OUTPUT_VECTOR, complex(0));
    }
    call_hook(OUTPUT_HOOK, 0);
    for (uint slot = 0; slot < offered_count && !HOOK_KEEPS_RESULT; slot++)
        if (are_wanted[slot]) write_at(offered_positions[slot], get_number(slot, OUTPUT_VECTOR));
    offered_count = 0;
}

void stored(const uint position, const complex value) {
    if (!HAS_OUTPUT_HOOK) {
        write_at(position, value);
        return;
    }
    offered_positions[offered_count] = position, are_wanted[offered_count] = is_wanted;
    place_unit(offered_count, is_wanted, line_offsets.y + to_offset(position), 1);
    put_number(offered_count, OUTPUT_VECTOR, value);
    if (++offered_count == OUTPUT_SLOTS) store_offered();
}

void store_real(const uint position, const real value) { stored(position, complex(value * factors.x, 0)); }
void store_complex(const uint position, const complex value) { stored(position, value * factors); }
