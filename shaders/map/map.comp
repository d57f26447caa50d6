// Stores a fused expression. An invocation takes UNROLL units, a workgroup apart, and loads all
// before it stores any.
//
// An input that lies across the output, as a transposed one does, is read along its own memory into
// shared memory. A workgroup then takes a tile of the last two axes. Tiles also let the rows of a
// workgroup share what is broadcast to them, and spare each unit its divisions.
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
layout(constant_id = 12) const uint STAGED_WORDS = 0;  // in an element of all staged inputs

const uint ROWS = TILE == 0 ? 1 : TILE, COLUMNS = WORKGROUP * UNROLL * VECTOR / ROWS;
shared uint staged[STAGED_WORDS == 0 ? 1 : STAGED_WORDS * COLUMNS * (ROWS + 1)];
#define STAGED_AT(word, row, column) staged[((word) * COLUMNS + (column)) * (ROWS + 1) + (row)]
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

// Places past the tile's edge stand for the last that has room for `width` elements.
int offset_in_tile(const uint operand, const uvec2 place, const uint width) {
    const ivec2 safe = ivec2(min(place, tile_size - uvec2(1, width)));
    return offset_of(operand, tile_origin) + safe.x * STRIDE_OF(operand, NDIM - 2) +
           safe.y * STRIDE_OF(operand, NDIM - 1);
}

uvec2 place_of_unit(const uint slot) {
    const uint element = (slot * WORKGROUP + gl_LocalInvocationID.x) * VECTOR;
    return uvec2(element / COLUMNS, element % COLUMNS);
}

uvec2 place_to_stage(const uint number) {
    const uint element = number * WORKGROUP + gl_LocalInvocationID.x;
    return uvec2(element % ROWS, element / ROWS);
}

void load_tile(const uint operand) {
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        if (ACCESS_OF(operand) == STAGED) {
            [[unroll]] for (uint i = 0; i < VECTOR; i++)
                LOADED(operand, slot, i) = load_element(
                    base_of(operand), offset_in_tile(operand, place_to_stage(slot * VECTOR + i), 1),
                    SIZE_OF(operand));
        } else {
            load_unit(operand, slot, 0, offset_in_tile(operand, place_of_unit(slot), VECTOR), VECTOR);
        }
    }
}

// Moves the staged inputs from `loaded` to shared memory, or back to where the output wants them.
void exchange(const bool back) {
    uint first_word = 0;
    [[unroll]] for (uint operand = 0; operand < INPUTS; operand++) {
        if (ACCESS_OF(operand) == STAGED) {
            [[unroll]] for (uint n = 0; n < UNROLL * VECTOR; n++) {
                const uint slot = n / VECTOR, i = n % VECTOR;
                const uvec2 place = back ? place_of_unit(slot) + uvec2(0, i) : place_to_stage(n);
                [[unroll]] for (uint word = 0; word < 4; word++) {
                    if (word < WORDS_OF(operand) && back)
                        LOADED(operand, slot, i)[word] = STAGED_AT(first_word + word, place.x, place.y);
                    if (word < WORDS_OF(operand) && !back)
                        STAGED_AT(first_word + word, place.x, place.y) = LOADED(operand, slot, i)[word];
                }
            }
            first_word += WORDS_OF(operand);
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
    if (STAGED_WORDS > 0) {
        exchange(false);
        barrier();
        exchange(true);
    }
    evaluate_all();
    [[unroll]] for (uint slot = 0; slot < UNROLL; slot++) {
        const uvec2 place = place_of_unit(slot);
        if (all(lessThan(place, tile_size)))
            finish_unit(slot, 0, offset_in_tile(INPUTS, place, VECTOR), VECTOR);
    }
}

// Linking leaves one of the two.
void main() {
    catalogue();
    run_in_order();
    run_in_tiles();
}
