// A kernel's side of its hooks: loop nests that are linked in, and compute an operand where it would
// be loaded, or go on with a result where it would be stored. See lib/kernels/nest/hook.h.
//
// A call takes some slots, so that their loads overlap. Each has a unit of neighbouring elements, and
// says where that lies in the operand. A hook may hold a loop, and Mesa unrolls no loop around one.
#include "ports.glsl"

const uint OUTPUT_HOOK = 0, FIRST_HOOK = 1, SECOND_HOOK = 2, INNER_HOOK = 3;

// As in lib/gpu/code.h. All are 0 for a hook that is not there.
layout(constant_id = 110) const uint OUTPUT_HOOK_SHAPE = 0;
layout(constant_id = 111) const uint FIRST_HOOK_SHAPE = 0;
layout(constant_id = 112) const uint SECOND_HOOK_SHAPE = 0;
layout(constant_id = 113) const uint INNER_HOOK_SHAPE = 0;
const bool HAS_OUTPUT_HOOK = OUTPUT_HOOK_SHAPE != 0, HAS_FIRST_HOOK = FIRST_HOOK_SHAPE != 0,
           HAS_SECOND_HOOK = SECOND_HOOK_SHAPE != 0, HAS_INNER_HOOK = INNER_HOOK_SHAPE != 0;
const uint OUTPUT_VECTOR = OUTPUT_HOOK_SHAPE & 0xff, OUTPUT_SLOTS = OUTPUT_HOOK_SHAPE >> 8 & 0xff;
const uint FIRST_VECTOR = FIRST_HOOK_SHAPE & 0xff, FIRST_SLOTS = FIRST_HOOK_SHAPE >> 8 & 0xff;
const uint INNER_SLOTS = INNER_HOOK_SHAPE >> 8 & 0xff;
const bool HOOK_KEEPS_RESULT = (OUTPUT_HOOK_SHAPE & 0x10000) != 0;  // The kernel stores nothing.
const bool HOOK_REDUCES = (OUTPUT_HOOK_SHAPE & 0x20000) != 0;
const bool HOOK_IS_SHORT = (OUTPUT_HOOK_SHAPE & 0x40000) != 0;  // It may stand many times.

// A unit that does not exist is neither stored nor read from outside the operands.
const uint NO_UNIT = 0x7fffffff;

void place_unit(const uint slot, const bool exists, const int element, const uint vector) {
    PORT_OF_UNIT(slot) = uvec4(exists ? uint(element >> vector / 2) : NO_UNIT, 0, 0, 0);
}

#define call_hook(hook, invocation) \
    PORT_OF_CALLER = uvec4(FIRST_GROUP, invocation, 0, 0), PORTS.call = hook
