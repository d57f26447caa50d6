/* Adding instructions. Each goes to the earliest section that has its operands. */
#include "kernels/nest/code.h"

#include "kernels/expression/ops.h"

static bool is_at_hand(const coder *coder, const instruction *earlier, section wanted) {
    if (earlier->section == ROW_STEPS)
        return true;
    return earlier->phase == coder->phase ? earlier->section <= wanted
                                          : coder->pass->config.of[NEST_ROUNDS] == 1;
}

reg coder_add(coder *coder, instruction added, section earliest) {
    if (coder->status != VKERN_OK)
        return 0;
    reg first = 0;
    for (int i = 0; i < NEST_MAX_ARITY && coder->instructions.count > 0; i++) {
        const instruction *source = &coder->instructions.items[added.sources[i]];
        added.flags |= source->flags & (BY_ELEMENT | BY_SLOT);
        first = MAX(first, added.sources[i]);
    }
    added.phase = coder->phase;
    added.section = added.flags & BY_SLOT ? earliest : ROW_STEPS;
    for (reg at = first; at < coder->instructions.count && added.kind != CODE_CHECK; at++) {
        const instruction *each = &coder->instructions.items[at];
        if (each->kind == added.kind && is_at_hand(coder, each, earliest) &&
            memcmp(each->sources, added.sources, sizeof added.sources) == 0 &&
            memcmp(each->details, added.details, sizeof added.details) == 0)
            return at;
    }
    coder->status = LIST_APPEND(&coder->instructions, added);
    return coder->status == VKERN_OK ? (reg)coder->instructions.count - 1 : 0;
}

reg coder_constant(coder *coder, uint32_t bits) {
    return coder_add(coder, (instruction){CODE_CONSTANT, .details = {bits}}, ROW_STEPS);
}

reg coder_argument(coder *coder, uint64_t bits, int words) {
    const uint32_t at = (uint32_t)coder->arguments.count;
    for (int i = 0; i < words && coder->status == VKERN_OK; i++)
        coder->status = LIST_APPEND(&coder->arguments, (uint32_t)(bits >> 32 * i));
    return coder_add(coder, (instruction){CODE_ARGUMENT, .details = {at, (uint32_t)words}},
                     ROW_STEPS);
}

reg coder_seat(coder *coder, int which) {
    const uint32_t flags = which == SEAT_UNIT || which >= SEAT_LINE ? BY_SLOT
                           : which == SEAT_ELEMENT                  ? BY_ELEMENT
                                                                    : 0;
    return coder_add(coder, (instruction){CODE_SEAT, flags, .details = {(uint32_t)which}}, FETCHES);
}

static bool is_one(const coder *coder, reg value) {
    const instruction *of = &coder->instructions.items[value];
    return value && of->kind == CODE_CONSTANT && of->details[0] == 1;
}

reg coder_integer(coder *coder, int op, reg x, reg y, reg z) {
    if (op == VKERN_OP_ADD && (!x || !y))
        return x + y;
    if (op == VKERN_OP_MUL && (!x || is_one(coder, y)))
        return x;
    if (op == VKERN_OP_MUL && (!y || is_one(coder, x)))
        return y;
    return coder_add(coder,
                     (instruction){CODE_APPLY, .sources = {x, y, z},
                                   .details = {(uint32_t)op, VKERN_U32, VKERN_U32}},
                     FETCHES);
}
