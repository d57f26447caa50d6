/* Prints the name of each operation that has a gradient. */
#include "ops/definitions.h"
#include <stdio.h>

int main(void) {
#define ADDRESS(name) &name##_definition,
    const definition *const all[] = {FOR_EACH_DEFINITION(ADDRESS)};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->gradient)
            puts(all[i]->name);
    return 0;
}
