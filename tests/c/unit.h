/* The least that C tests need. pytest finds each case in the source, and runs it by name. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include "base/numbers.h"
#include <stdio.h>
#include <stdlib.h>
#include <vkern/vkern.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: expected %s\nlast error: %s\n", __FILE__, __LINE__,            \
                    #condition, vkern_last_error());                                               \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define EXPECT_OK(call) EXPECT((call) == VKERN_OK)

typedef struct unit_case {
    const char *name;
    void (*run)(void);
} unit_case;

#define CASE(function)                                                                             \
    { #function, function }

/* Runs the case that is named on the command line, or else all. */
#define UNIT_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const unit_case cases[] = {__VA_ARGS__};                                                   \
        for (size_t i = 0; i < COUNT_OF(cases); i++)                                               \
            if (argc < 2 || strcmp(argv[1], cases[i].name) == 0) {                                 \
                cases[i].run();                                                                    \
                printf("passed %s\n", cases[i].name);                                              \
            }                                                                                      \
        return 0;                                                                                  \
    }

#endif
