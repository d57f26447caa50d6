// Stores a fused expression. An invocation takes UNROLL units, a workgroup apart, and loads all
// before it stores any.
//
// An input that lies across the output, as a transposed one does, is read along its own memory into
// shared memory. A workgroup then takes a tile of the last two axes. Tiles also let the rows of a
// workgroup share what is broadcast to them, and spare each unit its divisions. Aligned elements of
// 8 and 16 bits go to shared memory packed, four rows of a column in each load.
//
//   VECTOR  elements in a unit: 1, 2 or 4
//   UNROLL  units for each invocation
//   TILE    rows in a tile, or 0 for none
//
// Builds: 32 64
// Linked
#version 450
const uint OWN_ARGUMENTS = 1;  // the count of elements
#include "fused.glsl"

layout(constant_id = 11) const uint TILE = 0;
layout(constant_id = 12) const uint COLUMN_WORDS = 0;  // in a tile's column of all staged inputs
layout(constant_id = 13) const bool HAS_PACKED = false;

const uint ROWS = TILE == 0 ? 1 : TILE, COLUMNS = WORKGROUP * UNROLL * VECTOR / ROWS;
shared uint staged[COLUMN_WORDS == 0 ? 1 : COLUMNS * (COLUMN_WORDS + 1)];
#define STAGED_AT(word, column) staged[(column) * (COLUMN_WORDS + 1) + (word)]
#define WORDS_OF(operand) (((1u << SIZE_OF(operand)) + 3) / 4)

// Linking leaves either this or evaluate_all.
void evaluate_before_storing(const uint number) { evaluate_1(number); }

void finish_unit(const uint slot, const uint index, const int first, const uint left) {
    const uint size = SIZE_OF(INPUTS);
    const bool in_runs = ACCESS_OF(INPUTS) != EACH;
    Run run;
    [[unroll]] for (uint i = 0; i < VECTOR; i++) {
        evaluate_before_storing(slot * VECTOR + i);
        run.at[i] = RESULT_AT(slot, i);
    }
    if (in_runs && left >= VECTOR) {
        store_run(base_of(INPUTS), first, size, VECTOR, run);
        return;
    }
    [[unroll]] for (uint i = 0; i < VECTOR; i++)
        if (i < left)
            store_element(base_of(INPUTS),
                          in_runs ? first + int(i) : offset_in_unit(INPUTS, index, first, i), size,
                          run.at[i]);
}

void run_in_order() {
    const uint count = argument(0), units = (count + VECTOR - 1) / VECTOR;
    const uint first = group_index() * (WORKGROUP * UNROLL) + gl_LocalInvocationID.x;
    if (first >= units) return;
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        // Past the end, an invocation loads its first unit again: no branch parts the loads.
        const uint unit = first + slot * WORKGROUP, index = (unit < units ? unit : first) * VECTOR;
        load_inputs(slot, index, count - index);
    }
    first_index = first * VECTOR;
    evaluate_all();
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        const uint unit = first + slot * WORKGROUP, index = unit * VECTOR;
        if (unit < units) finish_unit(slot, index, unit_offset(INPUTS, index), count - index);
    }
}

uint tile_origin;  // the index of its first element
uvec2 tile_size;   // rows and columns, as far as they exist

// Places past the tile's edge stand for the last that has room for so many rows and columns.
int offset_in_tile(const uint operand, const uvec2 place, const uvec2 room) {
    const ivec2 safe = ivec2(min(place, tile_size - room));
    return offset_of(operand, tile_origin) + safe.x * STRIDE_OF(operand, NDIM - 2) +
           safe.y * STRIDE_OF(operand, NDIM - 1);
}

// Beside a packed input, an invocation's units lie below each other, and so in the same words.
uvec2 place_of_unit(const uint slot) {
    const bool is_stacked = HAS_PACKED && UNROLL <= ROWS;
    const uint element = ((is_stacked ? 0 : slot * WORKGROUP) + gl_LocalInvocationID.x) * VECTOR;
    const uint row = element / COLUMNS;
    return uvec2(is_stacked ? row * UNROLL + slot : row, element % COLUMNS);
}

uvec2 place_to_stage(const uint number, const uint rows) {
    const uint element = (number * WORKGROUP + gl_LocalInvocationID.x) * rows;
    return uvec2(element % ROWS, element / ROWS);
}

// A packed size is 0 or 1. The `% 2` keeps other sizes in range in the branches that they skip.
void load_tile(const uint operand) {
    const uvec2 base = base_of(operand);
    const uint size = SIZE_OF(operand);
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        if (ACCESS_OF(operand) == PACKED) {
            const int first = offset_in_tile(operand, place_to_stage(slot, 4), uvec2(4, 1));
            LOADED(operand, slot, 0) = load_bytes(address_of(base, first, size), 4u << size % 2);
        } else if (ACCESS_OF(operand) == STAGED) {
            [[unroll]] for (uint i = 0; i < VECTOR; i++) {
                const uvec2 place = place_to_stage(slot * VECTOR + i, 1);
                LOADED(operand, slot, i) =
                    load_element(base, offset_in_tile(operand, place, uvec2(1)), size);
            }
        } else {
            const int first = offset_in_tile(operand, place_of_unit(slot), uvec2(1, VECTOR));
            load_unit(operand, slot, 0, first, VECTOR);
        }
    }
}

void exchange_elements(const uint operand, const uint first_word, const bool back) {
    [[unroll]] for (uint n = 0; n < UNROLL * VECTOR; n++) {
        const uint slot = n / VECTOR, i = n % VECTOR;
        const uvec2 place = back ? place_of_unit(slot) + uvec2(0, i) : place_to_stage(n, 1);
        [[unroll]] for (uint word = 0; word < 4; word++) {
            const uint at = first_word + word * ROWS + place.x;
            if (word < WORDS_OF(operand) && back)
                LOADED(operand, slot, i)[word] = STAGED_AT(at, place.y);
            if (word < WORDS_OF(operand) && !back)
                STAGED_AT(at, place.y) = LOADED(operand, slot, i)[word];
        }
    }
}

void exchange_packed(const uint operand, const uint first_word, const bool back) {
    const uint bytes = 1u << SIZE_OF(operand) % 2;
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        const uvec2 place = back ? place_of_unit(slot) : place_to_stage(slot, 4);
        const uint at = first_word + place.x * bytes / 4, shift = place.x * bytes % 4 * 8;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (back)
                LOADED(operand, slot, i) = uvec4(
                    bitfieldExtract(STAGED_AT(at, place.y + i), int(shift), int(8 * bytes)), 0, 0, 0);
            else if (i < bytes)
                STAGED_AT(at + i, place.y) = LOADED(operand, slot, 0)[i];
        }
    }
}

// Moves the staged inputs from `loaded` to shared memory, or back to where the output wants them.
void exchange(const bool back) {
    uint first_word = 0;
    [[unroll]] for (uint operand = 0; operand < INPUTS; operand++) {
        if (ACCESS_OF(operand) == STAGED) {
            exchange_elements(operand, first_word, back);
            first_word += ROWS * WORDS_OF(operand);
        } else if (ACCESS_OF(operand) == PACKED) {
            exchange_packed(operand, first_word, back);
            first_word += ROWS / 4 << SIZE_OF(operand);
        }
    }
}

void run_in_tiles() {
    const uint group = group_index();
    const uvec2 size = uvec2(argument(SHAPE_AT + NDIM - 2), argument(SHAPE_AT + NDIM - 1));
    const uvec2 tile = uvec2(ROWS, COLUMNS), tiles = (size + tile - 1) / tile;
    const uint band = group / tiles.y, matrix = band / tiles.x;
    const uvec2 corner = uvec2(band - matrix * tiles.x, group - band * tiles.y) * tile;
    tile_origin = (matrix * size.x + corner.x) * size.y + corner.y;
    tile_size = min(size - corner, tile);

    [[unroll]] for (uint operand = 0; operand < INPUTS; operand++) load_tile(operand);
    if (COLUMN_WORDS > 0) {
        exchange(false);
        barrier();
        exchange(true);
    }
    evaluate_all();
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        const uvec2 place = place_of_unit(slot);
        if (all(lessThan(place, tile_size)))
            finish_unit(slot, 0, offset_in_tile(INPUTS, place, uvec2(1, VECTOR)), VECTOR);
    }
}

// Linking leaves one of the two.
void main() {
    catalogue();
    run_in_order();
    run_in_tiles();
}
