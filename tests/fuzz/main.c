/* Usage: fuzz_readers --target=NAME FILE...
 * It prints whether the reader takes each file. With libFuzzer, the other arguments are that's. */
#include "fuzz.h"
#include "os/file.h"
#include "tests/c/mock_devices.h"
#include <inttypes.h>

#define TARGET(name)                                                                               \
    { "--target=" #name, fuzz_##name }

static const struct {
    const char *option;
    bool (*run)(input from);
} targets[] = {TARGET(problem),    TARGET(config),      TARGET(expression), TARGET(workload),
               TARGET(formula),    TARGET(description), TARGET(spirv),      TARGET(export),
               TARGET(rows),       TARGET(text),        TARGET(results),    TARGET(space),
               TARGET(safetensors)};

static bool (*chosen)(input from);
static char *folder, *input_path;

char *input_cut(input *from, char mark) {
    char *part = from->text;
    const size_t length = strcspn(part, (char[]){mark, '\0'});
    from->text += length + (part[length] != '\0');
    part[length] = '\0';
    return part;
}

char *scratch_path(const char *name) {
    char *path = text_format("%s/%s", folder, name);
    EXPECT(path);
    return path;
}

const char *input_as_file(input from) {
    os_remove_file(input_path); /* Some file systems take long to truncate one. */
    FILE *file = fopen(input_path, "wb");
    EXPECT(file && fwrite(from.text, 1, from.bytes, file) == from.bytes && fclose(file) == 0);
    return input_path;
}

const gpu_info *mock_device(int index) {
    static gpu_info all[MOCK_COUNT];
    if (all[0].processors == 0) {
        all[0] = all[1] = rich;
        all[1].facts.kind = VKERN_DEVICE_SOFTWARE;
        all[1].processors = 2;
        all[1].subgroup_size = 8;
        all[1].loop_limit = 65535;
        all[2] = poorest;
        for (int i = 0; i < MOCK_COUNT; i++)
            all[i].max_groups_per_axis = i == 0 ? INT32_MAX : 65535;
    }
    return &all[index];
}

static void clean_up(void) {
    os_remove_folder(folder);
    free(folder);
    free(input_path);
}

static void set_up(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < COUNT_OF(targets); i++)
        if (strcmp(argv[1], targets[i].option) == 0)
            chosen = targets[i].run;
    if (!chosen) {
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            puts(targets[i].option);
        exit(2);
    }
    EXPECT_OK(os_make_temporary_folder(&folder));
    input_path = scratch_path("input");
    EXPECT(atexit(clean_up) == 0);
}

static bool feed(const void *data, size_t bytes) {
    char *copy = calloc(bytes + 1, 1);
    EXPECT(copy);
    memcpy(copy, data, bytes);
    error_set("%s", "");
    const bool is_taken = chosen((input){copy, bytes});
    EXPECT(is_taken || vkern_last_error()[0]);
    free(copy);
    return is_taken;
}

#ifdef WITH_LIBFUZZER

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed);
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Changing bytes seldom makes a number that overflows, so every third mutation turns a whole number
 * into one at or beside a power of two. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed) {
    uint64_t state = seed;
    size_t first = splitmix64(&state) % (bytes + 1);
    while (first < bytes && !text_is_digit((char)data[first]))
        first++;
    size_t end = first;
    while (end < bytes && text_is_digit((char)data[end]))
        end++;
    while (first > 0 && text_is_digit((char)data[first - 1]))
        first--;
    static const unsigned ranges[] = {4, 17, 33, 33, 64};
    const uint64_t range = ranges[splitmix64(&state) % COUNT_OF(ranges)];
    const uint64_t power = UINT64_C(1) << splitmix64(&state) % range;
    char number[24];
    const size_t length =
        (size_t)snprintf(number, sizeof number, "%" PRIu64, power - 1 + splitmix64(&state) % 3);
    if (seed % 3 != 0 || first == end || bytes + length > room)
        return LLVMFuzzerMutate(data, bytes, room);
    memmove(data + first + length, data + end, bytes - end);
    memcpy(data + first, number, length);
    return bytes + length - (end - first);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    set_up(*argc, *argv);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    feed(data, bytes);
    return 0;
}

#else

int main(int argc, char **argv) {
    set_up(argc, argv);
    for (int i = 2; i < argc; i++) {
        char *data = NULL;
        size_t bytes = 0;
        EXPECT_OK(os_read_file(argv[i], SIZE_MAX, &data, &bytes));
        if (feed(data, bytes))
            puts("taken");
        else
            printf("refused: %.*s\n", (int)strcspn(vkern_last_error(), "\n"), vkern_last_error());
        free(data);
    }
    return 0;
}

#endif
