/* Postponed cuts. Each large call leaves by itself, so a network's first run would compile its
 * pipelines one after another. While a program is compiling, its cuts are therefore only noted,
 * with the values that are held at each. The pipelines of them all are then compiled together, and
 * each cut runs as it would have. So the groups, and the bits, do not depend on what had been
 * compiled. */
#include "graph/batch.h"

static gpu *gpu_of(const graph *graph) {
    return ((const vkern_device *)((const char *)graph - offsetof(vkern_device, graph)))->gpu;
}

void work_cut(graph *graph) {
    if (!graph->is_compiling) {
        const gpu *gpu = gpu_of(graph);
        const uint64_t made = gpu_pipelines_made(gpu);
        pending_run(graph, &(demand){.test = node_is_work});
        graph->is_compiling = gpu_pipelines_made(gpu) != made;
        return;
    }
    graph->cuts_made++;
    graph->cut_count = graph->work_count;
    graph->cut_bytes = graph->work_bytes;
    for (node *each = graph->oldest; each; each = each->newer)
        if (each->outputs[0].array.storage->handles > 0)
            each->held_until = graph->cuts_made;
}

void cuts_catch_up(graph *graph) {
    if (graph->cuts_run == graph->cuts_made)
        return;
    const gpu *gpu = gpu_of(graph);
    const uint64_t made = gpu_pipelines_made(gpu);
    pending_compile(graph, &(demand){.test = node_is_work, .before_cut = graph->cuts_made + 1});
    for (; graph->cuts_run < graph->cuts_made; graph->cuts_run++)
        pending_run_now(graph, &(demand){.test = node_is_work, .before_cut = graph->cuts_run + 1});
    graph->cut_count = 0;
    graph->cut_bytes = 0;
    graph->is_compiling = gpu_pipelines_made(gpu) != made;
}
