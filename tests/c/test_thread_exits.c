/* A key of the test's own stands in for a driver's. */
#include "os/process.h"
#include "os/thread.h"
#include "unit.h"
#include <stdatomic.h>

static pthread_key_t drivers_key;
static atomic_bool has_begun, has_ended;

static void clean_up_slowly(void *value) {
    (void)value;
    has_begun = true;
    os_sleep(0.2);
    has_ended = true;
}

static void *use_the_driver(void *argument) {
    vkern_device *device = NULL;
    if (argument)
        EXPECT_OK(vkern_device_open(NULL, &device));
    else
        os_watch_thread_exit();
    pthread_setspecific(drivers_key, &drivers_key);
    if (argument)
        *(vkern_device * _Atomic *)argument = device;
    return NULL;
}

static pthread_t start(void *argument) {
    pthread_t thread;
    has_begun = has_ended = false;
    EXPECT(pthread_key_create(&drivers_key, clean_up_slowly) == 0);
    EXPECT(pthread_create(&thread, NULL, use_the_driver, argument) == 0);
    return thread;
}

static void a_device_outlasts_a_thread_that_is_ending(void) {
    vkern_device *_Atomic device = NULL;
    const pthread_t thread = start((void *)&device);
    while (!has_begun)
        os_sleep(1e-4);
    vkern_device_close(device);
    EXPECT(has_ended);
    pthread_join(thread, NULL);
}

static void no_thread_starts_to_end_during_a_hold(void) {
    os_hold_thread_exits();
    const pthread_t thread = start(NULL);
    os_sleep(0.05);
    EXPECT(!has_begun);
    os_allow_thread_exits();
    pthread_join(thread, NULL);
    EXPECT(has_ended);
}

UNIT_MAIN(CASE(a_device_outlasts_a_thread_that_is_ending),
          CASE(no_thread_starts_to_end_during_a_hold))
