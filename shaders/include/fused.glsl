// A fused expression over strided operands: finding its inputs' elements, loading them, and running
// its steps. lib/kernels/map/fused.c makes the constants, the arguments and the links.
//
// Sizes, strides and scalars are arguments, so they never cost a pipeline. A unit is VECTOR
// elements with neighbouring row-major indices, and an invocation holds UNROLL of them at a time.
// The shader defines OWN_ARGUMENTS, and may use the constants from 11 to 19.
#define FIRST_GROUP push.words[FIRST_GROUP_AT]
#include "common.glsl"
#include "elements.glsl"
#include "routines.glsl"

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint UNROLL = 1;
layout(constant_id = 3) const uint NDIM = 0;  // 0 if no operand needs its strides
layout(constant_id = 4) const uint INPUTS = 0;
layout(constant_id = 5) const uint OPERANDS = 0;  // with the output, if that has strides too
layout(constant_id = 6) const uint SCALARS = 0;
layout(constant_id = 7) const uint FLAGS = 0;
layout(constant_id = 8) const uint RESULT = 0;    // a register
layout(constant_id = 9) const uint SIZES = 0;     // 4 bits for each operand: log2 of its bytes
layout(constant_id = 10) const uint ACCESSES = 0; // likewise

// As in lib/kernels/map/fused.h and expression.h.
const bool IN_TABLE = (FLAGS & 1) != 0;    // the arguments are too many to push
const bool WHOLE_ROWS = (FLAGS & 2) != 0;  // no unit straddles two rows
const uint SCALAR_WORDS = 1 + (FLAGS >> 2 & 1);
const uint FLAT = 0, RUN = 1, REPEATED = 2, EACH = 3, STAGED = 4, PACKED = 5;
const uint FIRST_SCALAR = 6, FIRST_STEP = 14, REGISTERS = 46;

// The addresses of the table if there is one, the inputs and the output; the first group; and
// then the arguments, unless they are in the table.
layout(push_constant) uniform Push { uint words[32]; } push;
const uint FIRST_INPUT = IN_TABLE ? 1 : 0;
const uint FIRST_GROUP_AT = 2 * (FIRST_INPUT + INPUTS + 1);

// The arguments: the shader's own, the scalars, the shape, and each operand's strides.
const uint SHAPE_AT = OWN_ARGUMENTS + SCALAR_WORDS * SCALARS, STRIDES_AT = SHAPE_AT + NDIM;

#define SIZE_OF(operand) (SIZES >> 4 * (operand) & 15)
#define ACCESS_OF(operand) (ACCESSES >> 4 * (operand) & 15)
#define STRIDE_OF(operand, axis) int(argument(STRIDES_AT + (operand) * NDIM + (axis)))

uint opaque_zero() { return FIRST_GROUP >> 31; }

uvec2 base_of(const uint operand) {
    const uint at = 2 * (FIRST_INPUT + operand);
    return uvec2(push.words[at], push.words[at + 1]);
}

uint argument(const uint index) {
    if (IN_TABLE) return load_word(uvec2(push.words[0], push.words[1]), int(index));
    return push.words[(FIRST_GROUP_AT + 1 + index) % 32];
}

// The divisions are the same for all operands, so compilers do them once.
int offset_of(const uint operand, uint index) {
    int offset = 0;
    [[unroll]] for (uint from_last = 0; from_last < NDIM; from_last++) {
        const uint axis = NDIM - 1 - from_last, extent = argument(SHAPE_AT + axis);
        const uint outer = axis == 0 ? 0 : index / extent;
        offset += int(index - outer * extent) * STRIDE_OF(operand, axis);
        index = outer;
    }
    return offset;
}

// For an operand that is taken element by element. `first` is the unit's offset.
int offset_in_unit(const uint operand, const uint index, const int first, const uint element) {
    if (WHOLE_ROWS) return first + int(element) * STRIDE_OF(operand, NDIM - 1);
    return offset_of(operand, index + element);
}

int unit_offset(const uint operand, const uint index) {
    return ACCESS_OF(operand) == FLAT ? int(index) : offset_of(operand, index);
}

uvec4 loaded[(INPUTS == 0 ? 1 : INPUTS) * UNROLL * 4];
#define LOADED(operand, slot, element) loaded[((operand) * UNROLL + (slot)) * 4 + (element)]

// Only `left` elements of the unit may exist. Up to 16 bytes are loaded whole even so, which their
// alignment makes safe.
void load_unit(const uint operand, const uint slot, const uint index, const int first,
               const uint left) {
    const uint size = SIZE_OF(operand), access = ACCESS_OF(operand);
    const uvec2 base = base_of(operand);
    Run run;
    if (access == EACH) {
        [[unroll]] for (uint i = 0; i < VECTOR; i++)
            run.at[i] =
                load_element(base, offset_in_unit(operand, index, first, min(i, left - 1)), size);
    } else if (access == REPEATED) {
        run.at[0] = run.at[1] = run.at[2] = run.at[3] = load_element(base, first, size);
    } else {
        const uvec2 address = address_of(base, first, size);
        run = run_of(load_bytes(address, min(VECTOR << size, 16)), size);
        if (size == 3 && VECTOR == 4) {
            const uvec4 rest = load_words(address, left > 2 ? 4 : 0, 4);
            run.at[2].xy = rest.xy, run.at[3].xy = rest.zw;
        }
    }
    [[unroll]] for (uint i = 0; i < VECTOR; i++) LOADED(operand, slot, i) = run.at[i];
}

void load_inputs(const uint slot, const uint index, const uint left) {
    [[unroll]] for (uint i = 0; i < INPUTS; i++)
        load_unit(i, slot, index, unit_offset(i, index), left);
}

uvec4 registers[REGISTERS];

// A step's constant has its three registers in the low 18 bits. The host links its hooks.
#define OPERAND(k, i) widen##k(registers[(STEP##k >> 6 * i & 63) % REGISTERS])
#define STEP(k) \
    layout(constant_id = 20 + k) const uint STEP##k = 0; \
    uvec4 widen##k(const uvec4 x) { return x; } \
    uvec4 narrow##k(const uvec4 x) { return x; } \
    uvec4 routine##k(const uvec4 x, const uvec4 y, const uvec4 z) { return x; } \
    void step##k() { \
        registers[FIRST_STEP + k] = \
            narrow##k(routine##k(OPERAND(k, 0), OPERAND(k, 1), OPERAND(k, 2))); \
    }
STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
STEP(8) STEP(9) STEP(10) STEP(11) STEP(12) STEP(13) STEP(14) STEP(15)
STEP(16) STEP(17) STEP(18) STEP(19) STEP(20) STEP(21) STEP(22) STEP(23)
STEP(24) STEP(25) STEP(26) STEP(27) STEP(28) STEP(29) STEP(30) STEP(31)

uint first_index;  // of the first unit, if the expression reads indices
uvec4 results[UNROLL * 4];
#define RESULT_AT(slot, element) results[(slot) * 4 + (element)]

void evaluate_1(const uint number) {
    const uint slot = number / VECTOR, element = number % VECTOR;
    element_index = first_index + slot * WORKGROUP * VECTOR + element;
    [[unroll]] for (uint i = 0; i < INPUTS; i++) registers[i] = LOADED(i, slot, element);
    [[unroll]] for (uint i = 0; i < SCALARS; i++) {
        const uint at = OWN_ARGUMENTS + SCALAR_WORDS * i;
        registers[FIRST_SCALAR + i] = uvec4(argument(at), argument(at + SCALAR_WORDS - 1), 0, 0);
    }
    step0(); step1(); step2(); step3(); step4(); step5(); step6(); step7();
    step8(); step9(); step10(); step11(); step12(); step13(); step14(); step15();
    step16(); step17(); step18(); step19(); step20(); step21(); step22(); step23();
    step24(); step25(); step26(); step27(); step28(); step29(); step30(); step31();
    RESULT_AT(slot, element) = registers[RESULT];
}

// A loop would do, but NVIDIA's compiler leaves a long one rolled, and then keeps the arrays in
// memory. Linking drops the second halves that lie past UNROLL * VECTOR.
#define EVALUATE(count, half) \
    void rest_of_##count(const uint first) { evaluate_##half(first + half); } \
    void evaluate_##count(const uint first) { \
        evaluate_##half(first); \
        rest_of_##count(first); \
    }
EVALUATE(2, 1) EVALUATE(4, 2) EVALUATE(8, 4) EVALUATE(16, 8) EVALUATE(32, 16) EVALUATE(64, 32)

// From `loaded` to `results`.
void evaluate_all() { evaluate_64(0); }
