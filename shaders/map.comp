// Elementwise expressions over strided operands.
//
// The expression is a list of steps in specialization constants, which the driver folds into
// straight code. Sizes, strides and scalars are arguments, so they never cost a pipeline. All
// lengths count cells. The last axis is cut into units, and an invocation takes UNROLL
// units, a workgroup apart, loading all before it stores any.
//
//   VECTOR  cells in a unit: 1, 2 or 4
//   UNROLL  units for each invocation
//
// Builds: 16 32
#version 450
#include "cells.glsl"

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint UNROLL = 1;
layout(constant_id = 3) const uint NDIM = 1;
layout(constant_id = 4) const uint INPUTS = 0;
layout(constant_id = 5) const uint SCALARS = 0;
layout(constant_id = 6) const uint REPEATED = 0;  // a bit for each input that is constant in a row
layout(constant_id = 7) const bool IN_TABLE = false;  // the arguments are too many to push
layout(constant_id = 8) const uint RESULT = 0;        // the register to store
layout(constant_id = 9) const uint STEP0 = 0;  // opcode, then the two registers, a byte each
layout(constant_id = 10) const uint STEP1 = 0;
layout(constant_id = 11) const uint STEP2 = 0;
layout(constant_id = 12) const uint STEP3 = 0;
layout(constant_id = 13) const uint STEP4 = 0;
layout(constant_id = 14) const uint STEP5 = 0;
layout(constant_id = 15) const uint STEP6 = 0;
layout(constant_id = 16) const uint STEP7 = 0;

// As in lib/ops/map/expression.h.
const uint FIRST_SCALAR = 4, FIRST_STEP = 8, REGISTERS = 16;
const uint OPCODE_ADD = 1;

// The addresses of the table if there is one, the inputs and the output; the count of groups; and
// then the arguments, unless they are in the table.
layout(push_constant) uniform Push { uint words[32]; } push;
const uint FIRST_INPUT = IN_TABLE ? 1 : 0;
const uint GROUPS_AT = 2 * (FIRST_INPUT + INPUTS + 1);

// The arguments: the count of units, two words for each scalar, the shape, each operand's strides.
const uint SCALARS_AT = 1, SHAPE_AT = SCALARS_AT + 2 * SCALARS, STRIDES_AT = SHAPE_AT + NDIM;

uvec2 pushed_address(uint index) {
    return uvec2(push.words[2 * index], push.words[2 * index + 1]);
}

uint argument(uint index) {
    return IN_TABLE ? load_word(pushed_address(0), int(index)) : push.words[GROUPS_AT + 1 + index];
}

struct Place {
    int offsets[5];  // of the inputs, then of the output
    uint cells_left; // in the row
};

Place locate(uint unit) {
    const uint row_cells = argument(SHAPE_AT + NDIM - 1);
    Place place = Place(int[5](0, 0, 0, 0, 0), 0);
    [[unroll]] for (uint from_last = 0; from_last < NDIM; from_last++) {
        const uint axis = NDIM - 1 - from_last;
        const uint extent =
            from_last == 0 ? (row_cells + VECTOR - 1) / VECTOR : argument(SHAPE_AT + axis);
        const uint outer = axis == 0 ? 0 : unit / extent;
        const uint position = (unit - outer * extent) * (from_last == 0 ? VECTOR : 1);
        unit = outer;
        if (from_last == 0) place.cells_left = row_cells - position;
        [[unroll]] for (uint operand = 0; operand <= INPUTS; operand++)
            place.offsets[operand] += int(position * argument(STRIDES_AT + operand * NDIM + axis));
    }
    return place;
}

uvec4 registers[REGISTERS];

void run_step(uint index, uint step) {
    const vec4 x = uintBitsToFloat(registers[(step >> 8) & 0xff]);
    const vec4 y = uintBitsToFloat(registers[(step >> 16) & 0xff]);
    if ((step & 0xff) == OPCODE_ADD) {
        precise vec4 sum = x + y;
        registers[FIRST_STEP + index] = floatBitsToUint(sum);
    }
}

// A unit that hangs over the end of its row is loaded whole, which its alignment makes safe.
uvec4 evaluate(Place place) {
    [[unroll]] for (uint i = 0; i < INPUTS; i++) {
        const uvec2 base = pushed_address(FIRST_INPUT + i);
        if (((REPEATED >> i) & 1) != 0) registers[i] = uvec4(load_cell(base, place.offsets[i]));
        else registers[i] = load_cells(base, place.offsets[i], VECTOR);
    }
    [[unroll]] for (uint i = 0; i < SCALARS; i++)
        registers[FIRST_SCALAR + i] =
            uvec2(argument(SCALARS_AT + 2 * i), argument(SCALARS_AT + 2 * i + 1)).xyxy;
    run_step(0, STEP0);
    run_step(1, STEP1);
    run_step(2, STEP2);
    run_step(3, STEP3);
    run_step(4, STEP4);
    run_step(5, STEP5);
    run_step(6, STEP6);
    run_step(7, STEP7);
    return registers[RESULT];
}

void store_unit(Place place, uvec4 cells) {
    const uvec2 base = pushed_address(FIRST_INPUT + INPUTS);
    if (VECTOR == 1 || place.cells_left >= VECTOR) {
        store_cells(base, place.offsets[INPUTS], VECTOR, cells);
    } else {
        [[unroll]] for (int i = 0; i < int(VECTOR) - 1; i++)
            if (i < place.cells_left) store_cell(base, place.offsets[INPUTS] + i, cells[i]);
    }
}

void main() {
    const uint units = argument(0);
    const uint first = group_index() * (WORKGROUP * UNROLL) + gl_LocalInvocationID.x;
    if (first >= units) return;

    Place places[UNROLL];
    uvec4 results[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        // Past the end, an invocation loads its first unit again: no branch parts the loads.
        const uint unit = first + i * WORKGROUP;
        places[i] = locate(unit < units ? unit : first);
        results[i] = evaluate(places[i]);
    }
    [[unroll]] for (uint i = 0; i < UNROLL; i++)
        if (first + i * WORKGROUP < units) store_unit(places[i], results[i]);
}
