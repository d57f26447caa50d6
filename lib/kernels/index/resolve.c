/* Passes over indices alone. */
#include "kernels/index/index.h"

#include "base/numbers.h"

extern const gpu_shader shader_index_resolve;

void index_resolve_within(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                          int64_t whole_length, gpu_span results) {
    const int64_t count = layout_count(&indices->layout);
    const int32_t constants[] = {workgroup_up_to(encoder->info, 256), (int32_t)indices->dtype,
                                 (int32_t)task};
    const uint32_t arguments[] = {(uint32_t)count, (uint32_t)length, (uint32_t)whole_length};
    job_dispatch(&encoder->job, &(gpu_dispatch){.shader = &shader_index_resolve,
                                                .groups = ceil_div(count, constants[0]),
                                                .constants = constants,
                                                .constant_bytes = sizeof constants,
                                                .spans = (gpu_span[]){indices->span, results,
                                                                      SPAN_OF_FAULT_RECORD},
                                                .input_count = 1,
                                                .output_count = 2,
                                                .arguments = arguments,
                                                .argument_bytes = sizeof arguments});
}

void index_resolve(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                   gpu_span results) {
    index_resolve_within(encoder, task, indices, length, length, results);
}

view indices_along(const view *dense, const layout *shape, int axis) {
    view repeated = {.dtype = dense->dtype, .layout = *shape, .span = dense->span};
    for (int i = 0; i < shape->ndim; i++)
        repeated.layout.strides[i] = i == axis;
    return repeated;
}
