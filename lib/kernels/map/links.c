/* Which of the routines in shaders/include/routine_list.glsl an expression's steps call. */
#include "kernels/map/fused.h"

#include <stdio.h>

typedef struct name {
    char text[GPU_LINK_NAME_BYTES];
} name;

/* Six bits for each operand's register, then the operation and its type. A cast's second operand is
 * the type that it gives. */
enum { OPERAND_BITS = 6, OP_SHIFT = 18, TYPE_SHIFT = 25 };

uint32_t step_constant(const expression *of, int step) {
    const map_step *own = &of->steps[step];
    const uint32_t second =
        own->op == OP_CAST ? of->types[FIRST_STEP_REGISTER + step] : own->operands[1];
    const uint32_t type = own->op == OP_INDEX ? VKERN_U32 : of->types[own->operands[0]];
    return own->operands[0] | second << OPERAND_BITS |
           (uint32_t)own->operands[2] << 2 * OPERAND_BITS | (uint32_t)own->op << OP_SHIFT |
           type << TYPE_SHIFT;
}

void link_routine(gpu_links *links, const char *hook, const char *operation, vkern_dtype dtype) {
    name routine;
    snprintf(routine.text, sizeof routine.text, "%s_%s", operation, vkern_dtype_name(dtype));
    links_add(links, hook, routine.text);
}

void link_widening(gpu_links *links, const char *hook, vkern_dtype from) {
    if (dtype_computed(from) != from)
        link_routine(links, hook, "widen", from);
}

void link_narrowing(gpu_links *links, const char *hook, vkern_dtype to) {
    if (to != VKERN_BOOL && dtype_computed(to) != to)
        link_routine(links, hook, "narrow", to);
}

/* A real number is the first part of a complex one, whose second is 0 already. A cast that
 * saturates, or gives bool, has a routine for that very type. */
void link_cast(gpu_links *links, const char *hook, vkern_dtype from, vkern_dtype to) {
    const vkern_dtype source = dtype_computed(from);
    const bool is_direct = dtype_is_complex(from) || to == VKERN_BOOL ||
                           (dtype_is_floating(from) && dtype_is_integer(to));
    const vkern_dtype target = is_direct ? to : dtype_real(dtype_computed(to));
    if (source == VKERN_F64 && dtype_widened(to) != to)
        link_routine(links, hook, "odd_f32", source);
    else if (source != target)
        link_routine(links, hook, vkern_dtype_name(target), source);
    else if (dtype_is_complex(to))
        link_routine(links, hook, "lone", source);
}

static name numbered(const char *hook, int step) {
    name result;
    snprintf(result.text, sizeof result.text, "%s%d", hook, step);
    return result;
}

static int op_of(uint32_t constant) {
    return (int)(constant >> OP_SHIFT & 127);
}

static void link_step(const uint32_t *constants, int step, gpu_links *links) {
    const uint32_t constant = constants[FUSED_FIRST_STEP_AT + step];
    const int op = op_of(constant);
    const vkern_dtype takes = (vkern_dtype)(constant >> TYPE_SHIFT);
    const name routine = numbered("routine", step);
    const bool is_zero = op == VKERN_OP_IMAG && !dtype_is_complex(takes);
    if (op == VKERN_OP_WHERE || op == OP_INDEX || is_zero) {
        links_add(links, routine.text, is_zero ? "zero" : op == OP_INDEX ? "index" : "where");
        return;
    }
    if (op == VKERN_OP_NEXTAFTER && dtype_widened(takes) != takes) {
        link_routine(links, routine.text, "nextafter", takes);
        return;
    }
    op_plan plan = {.gives = (vkern_dtype)(constant >> OPERAND_BITS & 63)};
    if (dtype_kind_of(takes) >= KIND_REAL && dtype_widened(takes) == takes)
        links_add(links, numbered("widen", step).text, "hide");
    else
        link_widening(links, numbered("widen", step).text, takes);
    if (op == OP_CAST) {
        link_cast(links, routine.text, takes, plan.gives);
    } else {
        op_plan_for((vkern_op)op, takes, &plan);
        link_routine(links, routine.text, vkern_op_name((vkern_op)op), dtype_computed(takes));
    }
    link_narrowing(links, numbered("narrow", step).text, plan.gives);
}

bool has_short_routines(const uint32_t *constants) {
    for (int step = 0; step < MAP_MAX_STEPS; step++) {
        const int op = op_of(constants[FUSED_FIRST_STEP_AT + step]);
        if (op == VKERN_OP_FLOORDIV || op == VKERN_OP_MOD)
            return false;
    }
    return true;
}

/* The most elements that an invocation can hold: see evaluate_all. */
enum { MAX_EVALUATED = 64 };

void fused_link(const uint32_t *constants, gpu_links *links) {
    const int evaluated = (int)(constants[FUSED_VECTOR_AT] * constants[FUSED_UNROLL_AT]);
    links_add(links, "catalogue", NULL);
    for (int count = 2 * evaluated; count <= MAX_EVALUATED; count *= 2)
        links_add(links, numbered("rest_of_", count).text, NULL);
    for (int step = 0; step < MAP_MAX_STEPS; step++)
        if (constants[FUSED_FIRST_STEP_AT + step])
            link_step(constants, step, links);
        else
            links_add(links, numbered("step", step).text, NULL);
}
