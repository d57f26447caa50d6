/* VKERN_LOG=graph: the groups of each new schedule, and why each value is stored. */
#include "graph/batch.h"

#include "kernels/nest/hook.h"
#include <stdio.h>

typedef struct line {
    char text[1024];
} line;

static void append_node(line *to, const node *of) {
    const elementwise *own = node_is_elementwise(of) ? of->attributes : NULL;
    const int op = own && own->steps.step_count == 1 ? own->steps.steps[0].op : 0;
    const bool is_copy = own && own->steps.step_count == 0 && of->input_count == 1;
    text_append(to->text, sizeof to->text, " %s",
                is_copy ? "copy" :
                op == OP_CAST ? "cast"
                : op          ? vkern_op_name((vkern_op)op)
                              : of->definition->name);
}

static void log_group(const graph *graph, const scheduled *plan, const group *of, int number) {
    line members = {""};
    for (size_t i = 0; i < graph->batch.count; i++)
        if (group_has_chain(of, plan[i].root))
            append_node(&members, graph->batch.items[i]);
    fprintf(stderr, "vkern: group %d:%s\n", number, members.text);
    for (int i = of->chain_count; i-- > 0;) {
        const node *root = graph->batch.items[of->chains[i]];
        const vkern_array *value = &root->outputs[0].array;
        line name = {""};
        append_node(&name, root);
        if (of->stored >> i & 1)
            fprintf(stderr, "vkern:   stores%s, %s %s: %s\n", name.text,
                    vkern_dtype_name(value->dtype), text_of_shape(&value->layout).text,
                    plan[root->position].why_stored);
    }
}

void log_groups(const graph *graph, const scheduled *plan) {
    int number = 0;
    for (size_t i = 0; i < graph->batch.count; i++)
        if (plan[i].group.chain_count > 0)
            log_group(graph, plan, &plan[i].group, ++number);
}

void log_refusal(const node *host, unsigned hooks) {
    fprintf(stderr, "vkern: this variant of %s takes no such %s, which so runs apart\n",
            host->definition->name,
            hooks >> INNER_HOOK & 1    ? "second transform"
            : hooks >> OUTPUT_HOOK & 1 ? "epilogue"
                                       : "prologue");
}
