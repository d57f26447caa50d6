#include "gpu/info.h"

#include "base/error.h"
#include "base/numbers.h"
#include <stdio.h>

/* Shorter hexadecimal text, such as "a100", is more likely part of a name. */
enum { MIN_UUID_DIGITS = 8, NOT_ALLOWED = GPU_MAX_DEVICES };

static bool is_usable(const gpu_info *device) {
    return device->facts.unusable_reason[0] == '\0';
}

static bool has_uuid(const gpu_info *device, const char *text, size_t min_digits) {
    if (text_starts_with_folded(text, "GPU-") || text_starts_with_folded(text, "MIG-"))
        text += strlen("GPU-");
    const char *uuid = device->facts.uuid;
    size_t digits = 0;
    for (; *text; text++) {
        if (*text == '-')
            continue;
        uuid += *uuid == '-';
        if (text_lower(*text) != *uuid++)
            return false;
        digits++;
    }
    return digits >= min_digits;
}

/* CUDA's numbers count NVIDIA's GPUs. HIP reads the same variable, so on a machine without any
 * they count the other GPUs, and the integrated ones only if there are no others. */
static int numbering_class(const gpu_info *device) {
    if (gpu_is_software(device))
        return 0;
    if (device->facts.vendor_id == GPU_VENDOR_NVIDIA)
        return 3;
    return device->facts.kind == VKERN_DEVICE_INTEGRATED ? 1 : 2;
}

/* The number by which a scheduler knows the device, in PCI order, or -1. */
static int scheduler_number(const gpu_list *list, int index) {
    const gpu_info *device = &list->devices[index];
    int number = 0;
    for (int i = 0; i < list->count; i++) {
        const gpu_info *other = &list->devices[i];
        if (numbering_class(other) > numbering_class(device))
            return -1;
        if (numbering_class(other) == numbering_class(device))
            number += other->pci_address < device->pci_address ||
                      (other->pci_address == device->pci_address && i < index);
    }
    return gpu_is_software(device) ? -1 : number;
}

static int find_visible_entry(const gpu_list *list, const char *entry) {
    int64_t number = 0;
    const bool is_number = text_to_integer(entry, &number);
    for (int i = 0; i < list->count; i++)
        if (is_number ? number >= 0 && scheduler_number(list, i) == number
                      : has_uuid(&list->devices[i], entry, 1))
            return i;
    return -1;
}

/* Each device's place in `visible`. As in CUDA, the first entry that names nothing ends it. */
static void find_places(const gpu_list *list, const char *visible, int places[GPU_MAX_DEVICES]) {
    for (int i = 0; i < GPU_MAX_DEVICES; i++)
        places[i] = visible ? NOT_ALLOWED : 0;
    for (int place = 0; visible && *visible && place < NOT_ALLOWED; place++) {
        visible += strspn(visible, " ");
        char entry[64];
        snprintf(entry, sizeof entry, "%.*s", (int)MIN(strcspn(visible, ", "), 63), visible);
        const int index = find_visible_entry(list, entry);
        if (index < 0)
            return;
        places[index] = MIN(places[index], place);
        visible += strcspn(visible, ",");
        visible += *visible == ',';
    }
}

static int kind_merit(const gpu_info *device) {
    static const int merits[] = {
        [VKERN_DEVICE_SOFTWARE] = 0,   [VKERN_DEVICE_OTHER] = 1,    [VKERN_DEVICE_VIRTUAL] = 2,
        [VKERN_DEVICE_INTEGRATED] = 3, [VKERN_DEVICE_DISCRETE] = 4,
    };
    return merits[device->facts.kind];
}

static bool is_better(const gpu_list *list, const int *places, int first, int second) {
    const gpu_info *a = &list->devices[first], *b = &list->devices[second];
    if (kind_merit(a) != kind_merit(b))
        return kind_merit(a) > kind_merit(b);
    /* Vulkan reports no speed, so memory stands in for it. Cards of one model can differ by a few
     * reserved pages. */
    const bool same_model =
        a->facts.vendor_id == b->facts.vendor_id && a->facts.model_id == b->facts.model_id;
    if (!same_model && a->facts.memory_bytes != b->facts.memory_bytes)
        return a->facts.memory_bytes > b->facts.memory_bytes;
    return places[first] < places[second];
}

static vkern_status fail_listing_devices(const gpu_list *list, const char *cause) {
    char known[ERROR_MESSAGE_BYTES] = "";
    for (int i = 0; i < list->count; i++) {
        const vkern_device_info *facts = &list->devices[i].facts;
        text_append(known, sizeof known, "%s%d: %s", i ? ", " : "", i, facts->name);
        if (facts->unusable_reason[0])
            text_append(known, sizeof known, " (%s)", facts->unusable_reason);
    }
    return FAIL(VKERN_ERROR_NO_DEVICE, "%s; the devices are %s", cause, known);
}

bool gpu_is_allowed(const gpu_list *list, int index, const char *visible) {
    int places[GPU_MAX_DEVICES];
    find_places(list, visible, places);
    return gpu_is_software(&list->devices[index]) || places[index] != NOT_ALLOWED;
}

void gpu_sort(const gpu_list *list, const char *visible, int order[GPU_MAX_DEVICES]) {
    int places[GPU_MAX_DEVICES];
    find_places(list, visible, places);
    for (int i = 0; i < list->count; i++) {
        int at = i;
        for (; at > 0 && is_better(list, places, i, order[at - 1]); at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

vkern_status gpu_rank(const gpu_list *list, const char *visible, int order[GPU_MAX_DEVICES],
                      int *count) {
    gpu_sort(list, visible, order);
    int ranked = 0, real = 0;
    for (int i = 0; i < list->count; i++) {
        const gpu_info *device = &list->devices[order[i]];
        if (!is_usable(device) || !gpu_is_allowed(list, order[i], visible))
            continue;
        order[ranked++] = order[i];
        real += !gpu_is_software(device);
    }
    if (ranked == 0)
        return fail_listing_devices(list, visible ? "CUDA_VISIBLE_DEVICES allows no usable GPU"
                                                  : "no device is usable");
    *count = MAX(real, 1);
    return VKERN_OK;
}

/* Larger numbers, such as 4090, are parts of names. */
static bool is_an_index(const char *wanted, int64_t *number) {
    return text_to_integer(wanted, number) && *number < GPU_MAX_DEVICES && strlen(wanted) <= 3;
}

bool gpu_answers_to(const gpu_info *device, const char *wanted) {
    int64_t number = 0;
    if (is_an_index(wanted, &number))
        return number == device->facts.index;
    return has_uuid(device, wanted, MIN_UUID_DIGITS) ||
           text_contains_folded(device->facts.name, wanted);
}

static int find_wanted(const gpu_list *list, const char *wanted, const char *visible) {
    int64_t number = 0;
    if (is_an_index(wanted, &number))
        return number >= 0 && number < list->count ? (int)number : -1;
    for (int i = 0; i < list->count; i++)
        if (has_uuid(&list->devices[i], wanted, MIN_UUID_DIGITS))
            return i;

    int places[GPU_MAX_DEVICES];
    find_places(list, visible, places);
    int best = -1, best_standing = -1;
    for (int i = 0; i < list->count; i++) {
        if (!text_contains_folded(list->devices[i].facts.name, wanted))
            continue;
        const int standing = 2 * is_usable(&list->devices[i]) + (places[i] != NOT_ALLOWED);
        if (standing > best_standing ||
            (standing == best_standing && is_better(list, places, i, best))) {
            best = i;
            best_standing = standing;
        }
    }
    return best;
}

vkern_status gpu_choose(const gpu_list *list, const char *wanted, const char *visible, int *index) {
    if (!wanted) {
        int order[GPU_MAX_DEVICES] = {0}, count = 0;
        TRY(gpu_rank(list, visible, order, &count));
        *index = order[0];
        return VKERN_OK;
    }
    const int found = find_wanted(list, wanted, visible);
    if (found < 0 || !is_usable(&list->devices[found])) {
        char cause[160];
        snprintf(cause, sizeof cause, "no usable GPU is known as \"%.100s\"", wanted);
        return fail_listing_devices(list, cause);
    }
    *index = found;
    return VKERN_OK;
}
