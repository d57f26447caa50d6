#include "gpu/pace.h"

#include "base/error.h"
#include "base/numbers.h"
#include "os/process.h"
#include "os/thread.h"
#include <math.h>

/* A device that is this many times slower than assumed still gets through. */
#define MARGIN 4

/* About a quarter of what the slowest multiprocessor or compute unit with Vulkan 1.2 can do. A GPU
 * that is neither discrete nor tells its size may be a phone's, and gets less for all of it. */
#define PROCESSOR_FLOPS 25e9
#define SMALL_GPU_FLOPS 20e9
#define CPU_CORE_FLOPS 0.1e9

/* In f32 flops. A byte pays for the arithmetic of a transform's pass or of a sort too. */
#define BYTE_WORK 16
#define F64_WORK 8
#define MATRIX_UNIT_WORK 0.25

enum { USUAL_WATCHDOG_MS = 2000 };

vkern_status pace_read_watchdog(double *seconds) {
    const char *text = os_setting("VKERN_WATCHDOG_MS");
    int64_t milliseconds = USUAL_WATCHDOG_MS;
    if (text && (!text_to_integer(text, &milliseconds) || milliseconds < 0))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "VKERN_WATCHDOG_MS is \"%.40s\", and must be a whole number of milliseconds, "
                    "or 0 for no watchdog",
                    text);
    *seconds = milliseconds > 0 ? (double)milliseconds * 1e-3 : INFINITY;
    return VKERN_OK;
}

gpu_pace pace_of(const gpu_info *info, double watchdog_seconds) {
    const int32_t groups = gpu_is_software(info) ? os_cpu_count() : info->processors;
    const double flops = gpu_is_software(info) ? groups * CPU_CORE_FLOPS
                         : info->may_be_small  ? SMALL_GPU_FLOPS
                                               : groups * PROCESSOR_FLOPS;
    return (gpu_pace){flops * watchdog_seconds / MARGIN, groups};
}

double pace_work_of(const gpu_dispatch *dispatch) {
    uint64_t bytes = 0;
    for (int i = 0; i < dispatch->input_count + dispatch->output_count; i++)
        bytes += dispatch->spans[i].end - dispatch->spans[i].begin;
    const uint32_t needs = dispatch->shader->needs;
    const double flop_work = needs & GPU_FLOAT_64   ? F64_WORK
                             : needs & GPU_MATRICES ? MATRIX_UNIT_WORK
                                                    : 1;
    return (double)bytes * BYTE_WORK + dispatch->flops * flop_work;
}

uint32_t pace_piece_of(const gpu_pace *pace, const gpu_info *info, const gpu_step *step) {
    const int64_t groups = step->groups;
    const bool is_long = step->work > pace->submission_work;
    /* A user's shader takes its workgroup's number from Vulkan, and would not know of pieces. */
    if (step->grid_y || (!is_long && groups <= info->max_groups_per_axis))
        return step->groups;
    const int64_t in_time =
        is_long ? (int64_t)((double)groups * pace->submission_work / step->work) : groups;
    const int64_t most = MIN(MAX(in_time, pace->concurrent_groups), info->max_groups_per_axis);
    return (uint32_t)ceil_div(groups, ceil_div(groups, most));
}
