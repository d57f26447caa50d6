#include "os/windows/wide.h"
#include <process.h>

_Static_assert(sizeof(os_mutex) == sizeof(SRWLOCK), "an os_mutex is an SRWLOCK");

void os_mutex_init(os_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void os_mutex_destroy(os_mutex *mutex) {
    (void)mutex; /* It owns nothing. */
}

void os_lock(os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_unlock(os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

int os_cpu_count(void) {
    DWORD_PTR allowed = 0, present = 0;
    /* The mask is empty for a process that spans groups of 64 processors. */
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed)
        return __builtin_popcountll(allowed);
    const DWORD active = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return active > 0 ? (int)active : 1;
}

static unsigned __stdcall run_thread(void *argument) {
    const system_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool system_start_thread(system_thread *thread) {
    const uintptr_t handle = _beginthreadex(NULL, THREAD_STACK_BYTES, run_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    thread->handle = (HANDLE)handle; /* NOLINT(performance-no-int-to-ptr) */
    return handle != 0;
}

void system_join_thread(system_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void os_watch_thread_exit(void) {
}
void os_hold_thread_exits(void) {
}
void os_allow_thread_exits(void) {
}
