/* Reading what a driver reports of a pipeline. Vulkan leaves the names to each driver. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include <math.h>

enum { MOST_EXECUTABLES = 4, MOST_STATISTICS = 64 };

typedef enum figure { REGISTERS, SPILLS, PRIVATE_WORDS, WAVES, FIGURE_COUNT } figure;

static const struct {
    const char *name;
    figure figure;
    float factor;
    bool is_of_a_subgroup; /* and not of an invocation */
} meanings[] = {
    /* RADV, and AMD's own driver */
    {"VGPRs", REGISTERS, 1, false},
    {"Spilled VGPRs", SPILLS, 1, false},
    {"Scratch size", PRIVATE_WORDS, 0.25F, true},
    {"Subgroups per SIMD", WAVES, 1, false},
    {"numUsedVgprs", REGISTERS, 1, false},
    {"scratchMemUsageInBytes", PRIVATE_WORDS, 0.25F, false},
    /* Intel's in Mesa, whose registers hold eight words */
    {"Max live registers", REGISTERS, 8, true},
    {"Spills", SPILLS, 1, false},
    {"Spill Count", SPILLS, 1, false},
    {"Scratch Memory Size", PRIVATE_WORDS, 0.25F, true},
    /* Apple's in Mesa, which counts halves and invocations */
    {"GPRs", REGISTERS, 0.5F, false},
    {"Scratch", PRIVATE_WORDS, 0.25F, false},
    {"Threads", WAVES, 1, true},
    /* Turnip, which counts quads, and Qualcomm's own driver */
    {"Registers used", REGISTERS, 4, false},
    {"STP Count", SPILLS, 1, false},
    {"Max Waves Per Core", WAVES, 1, false},
    {"Scratch memory usage", PRIVATE_WORDS, 0.25F, false},
    /* NVK, and NVIDIA's own driver */
    {"Number of GPRs", REGISTERS, 1, false},
    {"Spills to memory", SPILLS, 1, false},
    {"SLM size", PRIVATE_WORDS, 0.25F, false},
    {"Max warps/SM", WAVES, 1, false},
    {"Register Count", REGISTERS, 1, false},
    {"Local Memory Size", PRIVATE_WORDS, 0.25F, false},
};

static void note(const VkPipelineExecutableStatisticKHR *told, uint32_t subgroup_size,
                 int32_t figures[FIGURE_COUNT]) {
    if (told->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR &&
        told->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR)
        return;
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (strcmp(told->name, meanings[i].name) != 0)
            continue;
        /* NVIDIA's driver sets a bit above the low word of its local memory's size. */
        const double value = (double)(uint32_t)told->value.u64 * meanings[i].factor /
                             (meanings[i].is_of_a_subgroup ? MAX(subgroup_size, 1) : 1);
        int32_t *figure = &figures[meanings[i].figure];
        *figure = MAX(*figure, (int32_t)MIN(ceil(value), INT32_MAX));
    }
}

static vkern_status read_executable(gpu *gpu, VkPipeline pipeline, uint32_t index,
                                    uint32_t subgroup_size, int32_t figures[FIGURE_COUNT]) {
    VkPipelineExecutableStatisticKHR all[MOST_STATISTICS];
    uint32_t count = MOST_STATISTICS;
    for (uint32_t i = 0; i < count; i++)
        all[i] = (VkPipelineExecutableStatisticKHR){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    const VkPipelineExecutableInfoKHR info = {.sType =
                                                  VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                              .pipeline = pipeline,
                                              .executableIndex = index};
    TRY(VK_CALL(gpu->vk, GetPipelineExecutableStatisticsKHR, gpu->device, &info, &count, all));
    for (uint32_t i = 0; i < count; i++)
        note(&all[i], subgroup_size, figures);
    return VKERN_OK;
}

vkern_status statistics_read(gpu *gpu, VkPipeline pipeline, gpu_statistics *to) {
    VkPipelineExecutablePropertiesKHR all[MOST_EXECUTABLES];
    uint32_t count = MOST_EXECUTABLES;
    for (uint32_t i = 0; i < count; i++)
        all[i] = (VkPipelineExecutablePropertiesKHR){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
    const VkPipelineInfoKHR info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
                                    .pipeline = pipeline};
    TRY(VK_CALL(gpu->vk, GetPipelineExecutablePropertiesKHR, gpu->device, &info, &count, all));
    int32_t figures[FIGURE_COUNT] = {0};
    for (uint32_t i = 0; i < count; i++) {
        TRY(read_executable(gpu, pipeline, i, all[i].subgroupSize, figures));
        to->subgroup_size =
            all[i].subgroupSize ? vk_capped(all[i].subgroupSize) : to->subgroup_size;
    }
    to->registers = figures[REGISTERS];
    /* An array that the compiler could not keep in registers costs as much as a spill. */
    to->spills = figures[SPILLS] ? figures[SPILLS] : figures[PRIVATE_WORDS];
    to->waves = figures[WAVES];
    return VKERN_OK;
}
