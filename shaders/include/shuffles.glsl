// Exchanges within a subgroup, which need neither shared memory nor a barrier.
//
// Where a pipeline requires no size of subgroup, or the device cannot shuffle, SHUFFLING_LANES is 1
// and lib/gpu/module.c takes the shuffles out.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

layout(constant_id = 104) const uint SHUFFLING_LANES = 1;

// Vulkan does not say which local IDs share a subgroup, so here the subgroups give the numbers.
uint invocation_index() {
    if (SHUFFLING_LANES == 1) return gl_LocalInvocationID.x;
    return gl_SubgroupID * SHUFFLING_LANES + gl_SubgroupInvocationID;
}
