/* The profiles in db/profiles/, against today's families. It needs none of their GPUs. */
#include "db/json.h"
#include "kernels/registry.h"
#include "mock_devices.h"
#include "select/profile.h"
#include "unit.h"

static vkern_status expect_valid(void *count, const db_row *row) {
    gpu_info gpu;
    problem *parsed = NULL;
    config config;
    fprintf(stderr, "%s: %s\n", row->device.name, row->problem);
    EXPECT(row->is_winner);
    EXPECT_OK(db_read_limits(&row->device, &gpu));
    EXPECT_OK(problem_parse(all_families, row->problem, &parsed));
    EXPECT(strcmp(problem_print(parsed).text, row->problem) == 0);
    EXPECT_OK(config_read_json(parsed->family, row->config, &config));
    EXPECT(config_is_valid(&gpu, parsed, &config));
    free(parsed);
    ++*(int *)count;
    return VKERN_OK;
}

static void every_shipped_row_is_valid_on_its_device(void) {
    int count = 0;
    EXPECT_OK(db_scan_shipped(expect_valid, &count));
    EXPECT(count > 32);
}

static selection select_on(const gpu_info *gpu, const char *text, selection_reason *reason) {
    profile profile = {.gpu = gpu};
    problem *parsed = NULL;
    *reason = (selection_reason){{""}, NULL};
    EXPECT_OK(profile_add_shipped(&profile));
    EXPECT_OK(problem_parse(all_families, text, &parsed));
    const selection chosen = profile_select(&profile, parsed, reason);
    EXPECT(config_is_valid(gpu, parsed, &chosen.config));
    free(parsed);
    profile_release(&profile);
    return chosen;
}

static void a_related_gpu_borrows_and_another_vendors_does_not(void) {
    static const char product[] = "matmul f32 16x4096x4096 trans=nt";
    unsetenv("VKERN_SHIPPED");
    selection_reason reason;
    gpu_info gpu = rich;
    EXPECT(select_on(&gpu, product, &reason).source == SOURCE_SHIPPED);
    EXPECT(strstr(reason.why.text, "on a related GPU"));

    gpu.facts.model_id = 0x2330;
    snprintf(gpu.facts.name, sizeof gpu.facts.name, "NVIDIA H100 80GB HBM3");
    EXPECT(select_on(&gpu, product, &reason).source == SOURCE_SHIPPED);
    EXPECT(!strstr(reason.why.text, "related"));

    gpu.facts.vendor_id = 0x1002;
    EXPECT(select_on(&gpu, product, &reason).source == SOURCE_FALLBACK);
}

static void a_relation_borrows_only_what_its_model_agrees_with(void) {
    static const char product[] = "matmul f32 16x4096x4096 trans=nt",
                      sum[] = "reduce f32 268435456 op=sum";
    unsetenv("VKERN_SHIPPED");
    selection_reason reason;
    gpu_info gpu = rich;
    gpu.multiplications_per_byte = 40;
    EXPECT(select_on(&gpu, product, &reason).source == SOURCE_FALLBACK);
    EXPECT(select_on(&gpu, sum, &reason).source == SOURCE_SHIPPED);
    gpu.registers = 128;
    EXPECT(select_on(&gpu, sum, &reason).source == SOURCE_FALLBACK);
}

static vkern_status expect_it_runs(void *gpu, const db_row *row) {
    selection_reason reason;
    select_on(gpu, row->problem, &reason);
    return VKERN_OK;
}

static void a_poor_relation_gets_only_what_it_can_run(void) {
    unsetenv("VKERN_SHIPPED");
    gpu_info gpu = poorest;
    gpu.facts = rich.facts;
    EXPECT_OK(db_scan_shipped(expect_it_runs, &gpu));
}

UNIT_MAIN(CASE(every_shipped_row_is_valid_on_its_device),
          CASE(a_related_gpu_borrows_and_another_vendors_does_not),
          CASE(a_relation_borrows_only_what_its_model_agrees_with),
          CASE(a_poor_relation_gets_only_what_it_can_run))
