/* What a caller asks to have computed elementwise, before it is an expression. */
#ifndef OPS_RECIPE_H
#define OPS_RECIPE_H

#include "ops/definitions.h"

/* An operation, or else a text, or else the one operand as it is; and then perhaps a cast. */
typedef struct recipe {
    vkern_op op;
    const char *text;
    vkern_dtype cast;
    const vkern_operand *operands;
    size_t count;
} recipe;

static inline bool operand_is_scalar(const vkern_operand *operand) {
    return operand->kind >= VKERN_OPERAND_BOOL;
}

vkern_status operands_check(const vkern_operand *operands, size_t count);
term term_of_scalar(const vkern_operand *operand);

/* The scalar in this register, with the type that the expression gave it. */
vkern_operand elementwise_scalar(const elementwise *chain, int at);

/* Gives the expression, and the distinct arrays that it reads. */
vkern_status recipe_build(const recipe *recipe, elementwise *built,
                          const vkern_array *inputs[MAP_MAX_INPUTS]);

/* A whole public call, for a definition whose attributes are just the expression. */
vkern_status recipe_call(const recipe *recipe, call call);

/* What the definitions share that are an expression and no more. */
vkern_status infer_elementwise(node *of);
vkern_status lower_elementwise(const lowering *to);
nest_value expand_elementwise(expansion *into, const node *of, const affine *index);

/* chain_gradient.c. `scale` multiplies the gradient of the expression's elements. */
vkern_status derive_expression(pass *pass, const vkern_array *of_elements, double scale);
vkern_status recompute_expression(pass *pass, vkern_array **elements);
unsigned expression_keeps(const node *node, bool needs_elements);

#endif
