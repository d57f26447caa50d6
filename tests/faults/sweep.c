/* Usage: sweep SCENE FAULT MOST_RUNS [FIRST_POINT]
 *
 * Plays a scene with the fault at each of its points in turn, once and from then on. If those are
 * too many runs, it takes points at even distances. It works in the current folder, and needs
 * VKERN_VULKAN_LIBRARY to name libfailing_vulkan.so. */
#include "scene.h"

#include "os/process.h"
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const fault_names[FAULT_KINDS] = {"none",   "memory", "sqlite",
                                                     "vulkan", "loss",   "disk"};

static const script *find_script(const char *name) {
    const script *const lists[] = {array_scripts, network_scripts, device_scripts, file_scripts,
                                   embedding_scripts};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const script *each = lists[i]; each->name; each++)
            if (strcmp(each->name, name) == 0)
                return each;
    return NULL;
}

static fault_kind find_fault(const char *name) {
    fault_kind kind = FAULT_NONE;
    while (kind < FAULT_KINDS && strcmp(fault_names[kind], name) != 0)
        kind++;
    return kind;
}

static int count_entries(const char *folder, const char *part) {
    DIR *listing = opendir(folder);
    EXPECT(listing);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += strstr(entry->d_name, part) != NULL;
    closedir(listing);
    return count;
}

/* A driver's threads open files of their own for a moment. */
static bool has_at_most_descriptors(int most) {
    for (int attempt = 0; attempt < 100; attempt++) {
        if (count_entries("/proc/self/fd", "") <= most)
            return true;
        os_sleep(0.05);
    }
    return false;
}

typedef struct run {
    bool is_whole;
    uint64_t digest;
    long blocks;
} run;

static run run_with(const script *script, fault_plan plan) {
    fault_arm((fault_plan){0});
    if (script->set_up)
        script->set_up();
    fault_arm(plan);
    run result = {0};
    result.is_whole = scene_play(script, NULL, &result.digest);
    fault_pause();
    if (script->inspect)
        script->inspect(result.is_whole);
    EXPECT(vulkan_objects_alive() == 0);
    EXPECT(count_entries(".", ".tmp") == 0);
    result.blocks = memory_blocks_alive();
    return result;
}

int main(int argc, char **argv) {
    EXPECT(argc >= 4);
    const script *script = find_script(argv[1]);
    const fault_kind kind = find_fault(argv[2]);
    const long most_runs = strtol(argv[3], NULL, 10);
    EXPECT(script && kind < FAULT_KINDS && most_runs >= 2);
    memory_intercept();
    disk_intercept();

    const long blocks = memory_blocks_alive();
    const run usual = run_with(script, (fault_plan){kind, -1, false});
    const long points = fault_points_passed(), stride = MAX(1, ceil_div(2 * points, most_runs));
    const int descriptors = count_entries("/proc/self/fd", "");
    EXPECT(usual.is_whole && usual.blocks == blocks);

    long runs = 0, struck = 0;
    for (long point = argc > 4 ? strtol(argv[4], NULL, 10) : 0; point < points; point += stride)
        for (int lasts = 0; lasts < 2; lasts++, runs++) {
            const run faulty = run_with(script, (fault_plan){kind, point, lasts});
            EXPECT(!faulty.is_whole || faulty.digest == usual.digest);
            EXPECT(faulty.blocks == blocks);
            EXPECT(has_at_most_descriptors(descriptors));
            struck += fault_has_struck();
        }
    const run afterwards = run_with(script, (fault_plan){kind, -1, false});
    EXPECT(afterwards.is_whole && afterwards.digest == usual.digest);
    vulkan_destroy_what_is_kept();
    printf("%ld points, %ld runs, %ld struck\n", points, runs, struck);
    return 0;
}
