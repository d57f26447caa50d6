/* Prints the keys and the parameters of each family, as lines of surface.txt. */
#include "kernels/registry.h"
#include <inttypes.h>
#include <stdio.h>

static void print_key(const family *family, const problem_key *key) {
    printf("key %s %s: ", family->name, key->name);
    if (key->choices)
        printf("default %s", key->choices[key->initial]);
    else
        printf("default %" PRId64, key->initial);
    puts(key->always_printed ? ", always printed" : "");
    for (const char *const *choice = key->choices; choice && *choice; choice++)
        printf("choice %s %s=%s\n", family->name, key->name, *choice);
}

int main(void) {
    for (const family *const *each = all_families; *each; each++) {
        printf("keys %s:", (*each)->name);
        for (const problem_key *key = (*each)->keys; key->name; key++)
            printf(" %s", key->name);
        puts("");
        for (const problem_key *key = (*each)->keys; key->name; key++)
            print_key(*each, key);
        for (const parameter *of = (*each)->parameters; of->name; of++)
            printf("parameter %s %s: first %" PRId32 "\n", (*each)->name, of->name, of->values[0]);
    }
    return 0;
}
