#include "gpu/figures.h"

#include "gpu/gpu.h"

bool job_has_new_pipeline_at(const gpu_job *job, size_t step) {
    size_t first = 0;
    while (job->steps[first].pipeline != job->steps[step].pipeline)
        first++;
    return job->steps[step].pipeline && first == step;
}

static bool add_if_known(cJSON *object, const char *name, int32_t figure) {
    return figure ? JSON_NUMBER(object, name, figure) : cJSON_AddNullToObject(object, name) != NULL;
}

cJSON *figures_add(cJSON *list, const gpu_step *step) {
    const gpu_statistics *figures = gpu_statistics_of(step);
    cJSON *item = json_add_object(list);
    const bool is_whole = JSON_STRING(item, "shader", step->variant.shader->name) &&
                          JSON_BOOL(item, "has_hooks", step->hooked.has_hooks) &&
                          JSON_NUMBER(item, "workgroup", figures->workgroup) &&
                          add_if_known(item, "subgroup_size", figures->subgroup_size) &&
                          add_if_known(item, "registers", figures->registers) &&
                          JSON_NUMBER(item, "spills", figures->spills) &&
                          JSON_NUMBER(item, "shared_bytes", figures->shared_bytes) &&
                          add_if_known(item, "occupancy", figures->waves) &&
                          JSON_NUMBER(item, "compile_seconds", figures->compile_microseconds / 1e6);
    return is_whole ? item : NULL;
}
