/* The host's side of shaders/matmul/matmul_pad.comp. */
#include "kernels/matmul/plan.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_pad;

enum { UNITS_IN_FLIGHT = 4 };

typedef struct padding {
    int64_t batch[2], rows, columns, leading;
} padding;

static padding padding_of(const product *of, int matrix) {
    const bool along_k = of->of[matrix].along_k;
    const int64_t extent = product_extent(of, matrix);
    padding result = {.rows = along_k ? extent : of->k, .columns = along_k ? of->k : extent};
    result.leading = round_up(result.columns, matrix_longest_run(of->of[matrix].dtype));
    product_own_batches(of, matrix, result.batch);
    return result;
}

int64_t padded_bytes(const product *of, int matrix) {
    const padding shape = padding_of(of, matrix);
    return shape.batch[0] * shape.batch[1] * shape.rows * shape.leading *
           dtype_bytes(of->of[matrix].dtype);
}

void record_padding(gpu_job *job, product *of, int which) {
    const padding shape = padding_of(of, which);
    const matrix source = of->of[which];
    const int64_t bytes = padded_bytes(of, which), element_bytes = dtype_bytes(source.dtype);
    matrix *padded = &of->of[which];
    *padded = dense_matrices(job_scratch(job, bytes), source.dtype, shape.batch,
                             shape.rows * shape.leading, shape.leading);
    padded->along_k = source.along_k;

    const int32_t constants[] = {128, __builtin_ctz((unsigned)element_bytes)};
    const uint32_t arguments[] = {(uint32_t)(bytes / 16),
                                  (uint32_t)(shape.leading * element_bytes / 16),
                                  (uint32_t)shape.columns,
                                  (uint32_t)shape.rows,
                                  (uint32_t)shape.batch[1],
                                  (uint32_t)source.batch_strides[0],
                                  (uint32_t)source.batch_strides[1],
                                  (uint32_t)source.leading};
    job_dispatch(job, &(gpu_dispatch){
                          .shader = &shader_matmul_pad,
                          .groups = ceil_div(bytes / 16, (int64_t)constants[0] * UNITS_IN_FLIGHT),
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = (gpu_span[]){source.span, padded->span},
                          .input_count = 1,
                          .output_count = 1,
                          .arguments = arguments,
                          .argument_bytes = sizeof arguments});
}
