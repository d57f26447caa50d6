/* Choosing among devices that this machine need not have. */
#include "gpu/info.h"
#include "unit.h"

enum { SOFTWARE, INTEGRATED, CARD_ON_BUS_9, CARD_ON_BUS_3, SMALL_CARD, OLD_CARD };

static gpu_list list;

static void add(const char *name, vkern_device_kind kind, uint32_t vendor, uint32_t gibibytes,
                uint64_t bus) {
    gpu_info *device = &list.devices[list.count];
    *device = (gpu_info){.facts = {.index = list.count,
                                   .kind = kind,
                                   .vendor_id = vendor,
                                   .model_id = gibibytes,
                                   .memory_bytes = (uint64_t)gibibytes << 30},
                         .pci_address = bus << 16};
    snprintf(device->facts.name, sizeof device->facts.name, "%s", name);
    snprintf(device->facts.uuid, sizeof device->facts.uuid, "abcdef0%d-1111-2222-3333-444455556666",
             list.count++);
}

static void make_cluster_node(void) {
    list.count = 0;
    add("llvmpipe", VKERN_DEVICE_SOFTWARE, 0x10005, 512, 0);
    add("Intel Graphics", VKERN_DEVICE_INTEGRATED, 0x8086, 256, 0);
    add("NVIDIA A100", VKERN_DEVICE_DISCRETE, GPU_VENDOR_NVIDIA, 80, 9);
    add("NVIDIA A100", VKERN_DEVICE_DISCRETE, GPU_VENDOR_NVIDIA, 80, 3);
    add("NVIDIA RTX 4090", VKERN_DEVICE_DISCRETE, GPU_VENDOR_NVIDIA, 24, 12);
    add("NVIDIA Old", VKERN_DEVICE_DISCRETE, GPU_VENDOR_NVIDIA, 96, 15);
    snprintf(list.devices[OLD_CARD].facts.unusable_reason, 80, "too old");
}

static int choice(const char *wanted, const char *visible) {
    int index = -1;
    return gpu_choose(&list, wanted, visible, &index) == VKERN_OK ? index : -1;
}

static void the_default_is_the_best_usable_real_gpu(void) {
    make_cluster_node();
    EXPECT(choice(NULL, NULL) == CARD_ON_BUS_9);
    list.count = 2;
    EXPECT(choice(NULL, NULL) == INTEGRATED);
    list.count = 1;
    EXPECT(choice(NULL, NULL) == SOFTWARE);
    EXPECT(choice(NULL, "0") == SOFTWARE);
}

static void visible_numbers_count_nvidia_cards_in_pci_order(void) {
    make_cluster_node();
    EXPECT(choice(NULL, "0") == CARD_ON_BUS_3);
    EXPECT(choice(NULL, "1") == CARD_ON_BUS_9);
    EXPECT(choice(NULL, "2") == SMALL_CARD);
    EXPECT(choice(NULL, "0,1") == CARD_ON_BUS_3);
    EXPECT(choice(NULL, "2, 1,0") == CARD_ON_BUS_9);
    EXPECT(choice(NULL, "GPU-abcdef04-1111-2222-3333-444455556666") == SMALL_CARD);
    EXPECT(choice(NULL, "2,GPU-ABCDEF03") == CARD_ON_BUS_3);
}

static void a_hidden_gpu_is_never_the_default(void) {
    make_cluster_node();
    const char *const nothing[] = {"", "-1", "7", "3", "NoDevFiles", "7,0", ",0", "GPU-ffff"};
    for (size_t i = 0; i < COUNT_OF(nothing); i++)
        EXPECT(choice(NULL, nothing[i]) == SOFTWARE);
    EXPECT(choice(NULL, "2,-1,0") == SMALL_CARD);
    list.devices[SOFTWARE] = list.devices[INTEGRATED];
    EXPECT(choice(NULL, "") == -1);
    EXPECT(strstr(vkern_last_error(), "CUDA_VISIBLE_DEVICES"));
}

static void without_nvidia_the_numbers_count_other_cards(void) {
    make_cluster_node();
    for (int i = CARD_ON_BUS_9; i < list.count; i++)
        list.devices[i].facts.vendor_id = 0x1002;
    EXPECT(choice(NULL, "0") == CARD_ON_BUS_3);
}

static void names_indices_and_uuids(void) {
    make_cluster_node();
    EXPECT(choice("0", NULL) == SOFTWARE);
    EXPECT(choice("2", "") == CARD_ON_BUS_9);
    EXPECT(choice("4090", NULL) == SMALL_CARD);
    EXPECT(choice("intel", NULL) == INTEGRATED);
    EXPECT(choice("a100", "0") == CARD_ON_BUS_3);
    EXPECT(choice("nvidia", "2") == SMALL_CARD);
    EXPECT(choice("ABCDEF0311112222", NULL) == CARD_ON_BUS_3);
    EXPECT(choice("abcdef03-1111-2222-3333-4444555566667", NULL) == -1);
    EXPECT(choice("9", NULL) == -1);
    EXPECT(choice("old", NULL) == -1);
    EXPECT(strstr(vkern_last_error(), "1: Intel Graphics, 2: NVIDIA A100"));
    EXPECT(strstr(vkern_last_error(), "5: NVIDIA Old (too old)"));
}

static void all_means_the_allowed_real_gpus(void) {
    make_cluster_node();
    int order[GPU_MAX_DEVICES], count = 0;
    EXPECT_OK(gpu_rank(&list, NULL, order, &count));
    EXPECT(count == 4 && order[2] == SMALL_CARD && order[3] == INTEGRATED);
    EXPECT_OK(gpu_rank(&list, "2,0", order, &count));
    EXPECT(count == 2 && order[0] == CARD_ON_BUS_3 && order[1] == SMALL_CARD);
}

UNIT_MAIN(CASE(the_default_is_the_best_usable_real_gpu),
          CASE(visible_numbers_count_nvidia_cards_in_pci_order),
          CASE(a_hidden_gpu_is_never_the_default),
          CASE(without_nvidia_the_numbers_count_other_cards), CASE(names_indices_and_uuids),
          CASE(all_means_the_allowed_real_gpus))
