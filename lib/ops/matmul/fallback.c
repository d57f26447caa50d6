#include "ops/matmul/fragments.h"
config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul) {
    if (gpu_is_software(gpu) || matmul->base.dtype == VKERN_F64)
    return (config){{[WORKGROUP]=64,[TILE_M]=32,[TILE_N]=32,[TILE_K]=8,[THREAD_M]=4,[LANES_N]=8,[STAGES]=1,[BAND]=1,[SPLIT_K]=1}};
    return (config){{[WORKGROUP]=128,[TILE_M]=64,[TILE_N]=64,[TILE_K]=8,[THREAD_M]=4,[LANES_N]=8,[STAGES]=1,[BAND]=1,[SPLIT_K]=1}};
}
config matmul_fallback(const gpu_info *gpu, const problem *problem) { return matmul_plain_config(gpu, (const matmul_problem*)problem); }
