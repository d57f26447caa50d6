/* What a steady loop and a replay ask of the driver. */
#include "gpu/internal.h"
#include "graph/device.h"
#include "graph/temporaries.h"
#include "unit.h"

static vkern_device *device;
static vkern_array *weight;
static long allocations, dispatches, executions;
static PFN_vkAllocateMemory allocate_memory;
static PFN_vkCmdDispatch dispatch;
static PFN_vkCmdExecuteCommands execute_commands;

static VKAPI_ATTR VkResult VKAPI_CALL count_allocation(VkDevice handle,
                                                       const VkMemoryAllocateInfo *info,
                                                       const VkAllocationCallbacks *callbacks,
                                                       VkDeviceMemory *memory) {
    allocations++;
    return allocate_memory(handle, info, callbacks, memory);
}

static VKAPI_ATTR void VKAPI_CALL count_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y,
                                                 uint32_t z) {
    dispatches++;
    dispatch(commands, x, y, z);
}

static VKAPI_ATTR void VKAPI_CALL count_execution(VkCommandBuffer commands, uint32_t count,
                                                  const VkCommandBuffer *buffers) {
    executions += count;
    execute_commands(commands, count, buffers);
}

static void set_up(void) {
    EXPECT_OK(vkern_device_open(NULL, &device));
    allocate_memory = device->gpu->vk.AllocateMemory;
    dispatch = device->gpu->vk.CmdDispatch;
    execute_commands = device->gpu->vk.CmdExecuteCommands;
    device->gpu->vk.AllocateMemory = count_allocation;
    device->gpu->vk.CmdDispatch = count_dispatch;
    device->gpu->vk.CmdExecuteCommands = count_execution;
    weight = NULL;
    EXPECT_OK(vkern_full(device, VKERN_F32, 0, NULL, REAL(1), &weight));
    EXPECT_OK(vkern_array_set_trainable(weight, true));
    EXPECT_OK(vkern_device_wait(device));
}

static void tear_down(void) {
    vkern_array_release(weight);
    vkern_device_close(device);
}

/* Its values have several sizes, and a tape keeps them until the way back. */
static void step(size_t length) {
    temporaries held = {0};
    vkern_tape *tape = NULL;
    vkern_array **x = temporary(&held), **sum = temporary(&held), **gradient = temporary(&held);
    EXPECT_OK(vkern_tape_begin(&tape));
    EXPECT_OK(vkern_array_broadcast(weight, 1, &length, x));
    for (int i = 0; i < 3; i++) {
        vkern_array **longer = temporary(&held), **squared = temporary(&held);
        EXPECT_OK(vkern_concatenate((const vkern_array *[]){*x, *x}, 2, 0, longer));
        EXPECT_OK(vkern_map(VKERN_OP_SQUARE, OPERANDS(OF(*longer)), squared));
        x = squared;
    }
    EXPECT_OK(vkern_reduce(*x, VKERN_MEAN, NULL, sum));
    EXPECT_OK(vkern_tape_gradients(tape, *sum, NULL, (const vkern_array *[]){weight}, 1, gradient));
    vkern_tape_release(tape);
    EXPECT_OK(vkern_fuse("sub(a,s0)", OPERANDS(OF(*gradient), REAL(7)), &weight));
    temporaries_release(&held, VKERN_OK);
}

static void expect_weight(float expected) {
    float value = 0;
    EXPECT_OK(vkern_array_read(weight, &value, sizeof value));
    EXPECT(value == expected);
}

static void a_steady_loop_plans_once_and_asks_the_driver_for_no_memory(void) {
    set_up();
    size_t scheduled = 0;
    for (int round = 0; round < 6; round++) {
        if (round == 3) {
            allocations = 0;
            scheduled = device->graph.scheduled_nodes;
        }
        step(1 << 21);
        expect_weight(1);
    }
    EXPECT(allocations == 0);
    EXPECT(scheduled > 0 && device->graph.scheduled_nodes == scheduled);
    tear_down();
}

static void a_replay_records_no_dispatch(void) {
    set_up();
    vkern_recording *recording = NULL;
    EXPECT_OK(vkern_recording_begin(device, &recording));
    step(64);
    EXPECT_OK(vkern_recording_end(recording));
    EXPECT(dispatches > 0);
    allocations = dispatches = executions = 0;
    for (int round = 0; round < 5; round++)
        EXPECT_OK(vkern_recording_replay(recording));
    EXPECT(allocations == 0 && dispatches == 0 && executions == 5);
    expect_weight(1);
    vkern_recording_release(recording);
    tear_down();
}

static void a_long_program_keeps_a_short_graph(void) {
    set_up();
    vkern_array *x = NULL;
    EXPECT_OK(vkern_copy(weight, &x));
    size_t most = 0, scheduled = 0;
    for (int i = 0; i < 20000; i++) {
        vkern_array *next = NULL;
        EXPECT_OK(vkern_add(x, weight, &next));
        vkern_array_release(x);
        x = next;
        most = MAX(most, device->graph.count);
        scheduled = i == 2000 ? device->graph.scheduled_nodes : scheduled;
    }
    EXPECT(most < 300 && device->graph.scheduled_nodes == scheduled);
    EXPECT_OK(vkern_copy(x, &weight));
    expect_weight(20001);
    vkern_array_release(x);
    tear_down();
}

UNIT_MAIN(CASE(a_steady_loop_plans_once_and_asks_the_driver_for_no_memory),
          CASE(a_replay_records_no_dispatch), CASE(a_long_program_keeps_a_short_graph))
