/* VKERN_LOG=graph: the groups of each new schedule, and why each value is stored.
 * VKERN_INSPECT: their pipelines. */
#include "graph/batch.h"

#include "gpu/figures.h"
#include "kernels/nest/hook.h"
#include "os/file.h"
#include <stdio.h>

typedef struct line {
    char text[1024];
} line;

static void append_node(line *to, const node *of) {
    const elementwise *own = node_is_elementwise(of) ? of->attributes : NULL;
    const int op = own && own->steps.step_count == 1 ? own->steps.steps[0].op : 0;
    const bool is_copy = own && own->steps.step_count == 0 && of->input_count == 1;
    text_append(to->text, sizeof to->text, " %s",
                is_copy         ? "copy"
                : op == OP_CAST ? "cast"
                : op            ? vkern_op_name((vkern_op)op)
                                : of->definition->name);
}

/* Each name follows a space. */
static line members_of(const graph *graph, const scheduled *plan, const group *of) {
    line members = {""};
    for (size_t i = 0; i < graph->batch.count; i++)
        if (group_has_chain(of, plan[i].root) && graph->batch.items[i])
            append_node(&members, graph->batch.items[i]);
    return members;
}

static void log_group(const graph *graph, const scheduled *plan, const group *of, int number) {
    fprintf(stderr, "vkern: group %d:%s\n", number, members_of(graph, plan, of).text);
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

void log_refusal(const node *host, unsigned hooks, bool spills) {
    fprintf(stderr, "vkern: this variant of %s %s its %s, so that runs apart\n",
            host->definition->name, spills ? "spills or fails with" : "cannot take",
            hooks >> INNER_HOOK & 1    ? "second transform"
            : hooks >> OUTPUT_HOOK & 1 ? "epilogue"
                                       : "prologue");
}

static bool describe_job(cJSON *to, const gpu_info *gpu, const char *name, const gpu_job *job) {
    cJSON *device = cJSON_AddObjectToObject(to, "device");
    cJSON *pipelines =
        JSON_STRING(device, "name", gpu->facts.name) &&
                JSON_STRING(device, "driver", gpu->facts.driver) &&
                JSON_BOOL(to, "has_statistics", (gpu->features & GPU_STATISTICS) != 0) &&
                JSON_STRING(to, "problem", name)
            ? cJSON_AddArrayToObject(to, "pipelines")
            : NULL;
    for (size_t i = 0; pipelines && i < job->step_count; i++)
        if (job_has_new_pipeline_at(job, i) && !figures_add(pipelines, &job->steps[i]))
            return false;
    return pipelines;
}

enum { LONGEST_NAME = 48 };

static vkern_status append_job(const graph *graph, const scheduled *plan, const node *root) {
    const vkern_array *value = &root->outputs[0].array;
    line name = members_of(graph, plan, &plan[root->position].group);
    char *end = strlen(name.text) > LONGEST_NAME ? strchr(name.text + LONGEST_NAME, ' ') : NULL;
    if (end)
        *end = 0;
    text_append(name.text, sizeof name.text, "%s: %s %s", end ? " ..." : "",
                vkern_dtype_name(value->dtype), text_of_shape(&value->layout).text);
    cJSON *group = cJSON_CreateObject();
    char *printed = describe_job(group, gpu_get_info(root->device->gpu), name.text + 1,
                                 &plan[root->position].job)
                        ? cJSON_PrintUnformatted(group)
                        : NULL;
    char *whole = printed ? text_format("%s\n", printed) : NULL;
    const vkern_status status =
        whole ? os_append_to_file(graph->inspected_path, whole) : FAIL_HOST_MEMORY();
    free(whole);
    cJSON_free(printed);
    cJSON_Delete(group);
    return status;
}

/* Groups with the same pipelines are listed once. */
void log_pipelines(graph *graph, const scheduled *plan, const node *root) {
    const gpu_job *job = &plan[root->position].job;
    const uint64_t hash = job_hash_of_pipelines(job);
    if (job->step_count == 0 || table_find(&graph->inspected, &hash, sizeof hash))
        return;
    const saved_error before = error_save();
    const vkern_status status = table_insert(&graph->inspected, &hash, sizeof hash, "", 1)
                                    ? append_job(graph, plan, root)
                                    : FAIL_HOST_MEMORY();
    if (status != VKERN_OK) {
        fprintf(stderr, "vkern: VKERN_INSPECT lists no more: %s\n", vkern_last_error());
        free(graph->inspected_path);
        graph->inspected_path = NULL;
    }
    error_restore(&before);
}
