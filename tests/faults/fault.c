#include "fault.h"

#include <execinfo.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { STACK_DEPTH = 32 };

static fault_plan armed;
static atomic_long passed, pauses;
static void *stack[STACK_DEPTH];
static int stack_depth;

void fault_arm(fault_plan plan) {
    armed = plan;
    passed = pauses = stack_depth = 0;
}

fault_plan fault_armed(void) {
    return armed;
}

long fault_points_passed(void) {
    return passed;
}

bool fault_has_struck(void) {
    return armed.point >= 0 && passed > armed.point;
}

bool fault_strikes(fault_kind kind) {
    if (kind != armed.kind || pauses > 0)
        return false;
    const long point = passed++;
    if (point == armed.point)
        stack_depth = backtrace(stack, STACK_DEPTH);
    return point == armed.point || (armed.lasts && fault_has_struck());
}

/* Relaxed, or ThreadSanitizer would take these for an ordering of the threads. */
void fault_pause(void) {
    atomic_fetch_add_explicit(&pauses, 1, memory_order_relaxed);
}

void fault_resume(void) {
    atomic_fetch_sub_explicit(&pauses, 1, memory_order_relaxed);
}

void fault_explain(void) {
    if (!fault_has_struck())
        return;
    fprintf(stderr, "after a fault at point %ld%s, which lies at:\n", armed.point,
            armed.lasts ? " and all later ones" : "");
    backtrace_symbols_fd(stack, stack_depth, STDERR_FILENO);
}
