// The program of a loop nest, and its registers. lib/kernels/nest/code.h describes both.
//
// Folding answers these two, and so leaves nothing of the interpreter: see lib/spirv/fold/fold.h.
uint program_word(const uint at) { return at; }
uvec4 call_named(const uint at, const uvec4 x, const uvec4 y, const uvec4 z, const uvec4 w) { return x; }

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint UNROLL = 1;
layout(constant_id = 3) const uint INSTRUCTIONS = 1;
layout(constant_id = 4) const uint SPANS = 1;
layout(constant_id = 5) const uint PUSHED_WORDS = 3;
layout(constant_id = 6) const bool IN_TABLE = false;  // The first span holds the arguments.
layout(constant_id = 18) const uint FIRST_ARGUMENT = 3;

// A hook's kernel says where it is. That is a unit for each slot, or the seat of a reduction.
layout(constant_id = 19) const uint HOOK = 0;
const uint HOOK_OF_UNITS = 1;
uvec4 caller;

const uint CONSTANT = 0, ARGUMENT = 1, SEAT = 2, APPLY = 3, CHECK = 4, LOAD = 5, LOAD_RUN = 6,
           LOAD_STAGED = 7, STORE = 8, STORE_RUN = 9, REDUCE = 10, RESULT = 11, SHIFT = 12, TAKE = 13,
           GIVE = 14, ADDRESS = 15;
const uint BY_ELEMENT = 1, BY_SLOT = 2, SPECULATES = 4, IS_IN_RANGE = 8, IS_READ_LATER = 16,
           MAY_BE_PARTIAL = 32, HAS_UNROUNDED = 64, IS_NEAR = 128, IS_BLIND = 256;

const uint INSTRUCTION_WORDS = 10;
#define KIND(at) program_word((at) * INSTRUCTION_WORDS)
#define HAS(at, flag) ((program_word((at) * INSTRUCTION_WORDS + 1) & (flag)) != 0)
#define SOURCE(at, i) program_word((at) * INSTRUCTION_WORDS + 2 + (i))
#define DETAIL(at, i) program_word((at) * INSTRUCTION_WORDS + 6 + (i))

// The addresses, the first group unless it is a hook, and then the arguments.
layout(push_constant) uniform Push { uint words[PUSHED_WORDS]; } push;
#define FIRST_GROUP (HOOK != 0 ? caller.x : push.words[2 * SPANS])
#include "common.glsl"
#include "elements.glsl"
#include "ports.glsl"

uint own_index() { return HOOK != 0 ? caller.y : invocation_index(); }

uvec2 base_of(const uint span) { return uvec2(push.words[2 * span], push.words[2 * span + 1]); }

layout(buffer_reference, buffer_reference_align = 4) buffer NearWords1 { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer NearWords2 { uvec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer NearWords4 { uvec4 at[]; };

// So many elements of a load's operand, up to 16 bytes. Those that lie near its address are reached
// by index, which is much cheaper than by address.
uvec4 load_at(const uint at, const uint offset, const uint count) {
    const uvec2 base = base_of(DETAIL(at, 0));
    const uint bytes = count << DETAIL(at, 1);
    if (!HAS(at, IS_NEAR) || bytes < 4) return load_bytes(address_of(base, int(offset), DETAIL(at, 1)), bytes);
    if (bytes == 16) return NearWords4(base).at[offset / count];
    if (bytes == 8) return uvec4(NearWords2(base).at[offset / count], 0, 0);
    return uvec4(NearWords1(base).at[offset / count], 0, 0, 0);
}

uint argument(const uint index) {
    if (IN_TABLE) return load_word(base_of(0), int(index));
    return push.words[FIRST_ARGUMENT + index];
}

// An invocation holds UNROLL units of VECTOR elements, numbered unit by unit. An instruction's
// register has a value for each, of which it fills only those that can differ, and a spare one.
const uint HELD = UNROLL * VECTOR, SPARE = HELD;
uvec4 registers[INSTRUCTIONS * (HELD + 1)];
#define REGISTER(at, n) registers[(at) * (HELD + 1) + (n)]

// The first element that has the same value as the one numbered n.
uint first_alike(const uint at, const uint n) {
    return (HAS(at, BY_SLOT) ? n - n % VECTOR : 0) + (HAS(at, BY_ELEMENT) ? n % VECTOR : 0);
}

uvec4 operand(const uint at, const uint i, const uint n) {
    const uint source = SOURCE(at, i);
    return REGISTER(source, first_alike(source, n));
}

// A name of 0 is none.
uvec4 adapted(const uint name, const uvec4 x) {
    if (name == 0) return x;
    return call_named(name, x, x, x, x);
}
