/* A scene is a run of calls that is played many times, each time with another fault.
 *
 * Its steps need no handling of errors. A step that fails is checked, and then either repeated, so
 * that the scene must end with its usual results, or else it ends the scene. */
#ifndef TESTS_SCENE_H
#define TESTS_SCENE_H

#include "base/error.h"
#include "base/numbers.h"
#include "fault.h"
#include <setjmp.h>
#include <vkern/vkern.h>

/* Whatever a step makes goes here, to be released however the scene ends. */
typedef struct handles {
    vkern_device *device;
    vkern_array *arrays[96];
    vkern_lazy *lazies[48];
    vkern_layer *layers[14];
    vkern_generator *generator;
    vkern_weights *weights, *loaded;
    vkern_quantized *quantized[2];
    vkern_fft_plan *plan;
    vkern_optimizer *optimizer;
    vkern_recording *recording;
    vkern_tape *tape;
    vkern_timer *timer;
} handles;

typedef enum step_kind {
    STEP_PLAIN,
    STEP_NEW,  /* has a new array as its output */
    STEP_TWICE /* the same, and then again into that array */
} step_kind;

typedef struct scene {
    handles held;
    vkern_device *device; /* held, or one that other threads share */
    uint64_t digest;      /* of the results */
    size_t array_count;
    vkern_array **out;
    vkern_mapping *mapping; /* not among the handles, since a failure may release it */
    jmp_buf exit;

    /* The step under way. */
    step_kind kind;
    bool has_failed, is_unrepeatable;
    handles held_before;
    const vkern_array *target;
    uint64_t target_before;
} scene;

typedef struct script {
    const char *name;
    void (*play)(scene *s);
    bool opens_its_own_device;
    void (*set_up)(void);           /* before each run, without faults; may be NULL */
    void (*inspect)(bool is_whole); /* after it likewise */
} script;

/* Each list ends with a NULL name. The first two kinds touch no file, and can share a device. */
extern const script array_scripts[], network_scripts[], device_scripts[], file_scripts[],
    embedding_scripts[];

/* Plays it on `shared`, or with NULL on a new device. False if a fault ended it early. */
bool scene_play(const script *script, vkern_device *shared, uint64_t *digest);

_Noreturn void scene_give_up(const char *file, int line, const char *expected);

#define EXPECT(condition) ((condition) ? (void)0 : scene_give_up(__FILE__, __LINE__, #condition))
#define EXPECT_OK(call) EXPECT((call) == VKERN_OK)

void step_begin(scene *s, step_kind kind, const vkern_array *target);
bool step_goes_again(scene *s, vkern_status status, const char *file, int line);

#define STEP(kind, target, call)                                                                   \
    for (step_begin(s, kind, target); step_goes_again(s, call, __FILE__, __LINE__);)               \
    continue

#define OUT (s->out)
#define CALL(call) STEP(STEP_PLAIN, NULL, call)
#define OPERATION(call) STEP(STEP_TWICE, NULL, call)

/* A step whose failure ends the scene, since it may have done a part of its work. */
#define UNREPEATABLE(step)                                                                         \
    s->is_unrepeatable = true;                                                                     \
    step;                                                                                          \
    s->is_unrepeatable = false

/* A call that writes to `target`, unless it is refused. */
#define INTO(target, call) STEP(STEP_PLAIN, target, call)

/* Declares an array, which the call makes in OUT. */
#define NEW(name, call)                                                                            \
    STEP(STEP_NEW, NULL, call);                                                                    \
    vkern_array *name = *OUT /* NOLINT(bugprone-macro-parentheses) */

#define SHAPE(...) (int)COUNT_OF(((size_t[]){__VA_ARGS__})), ((size_t[]){__VA_ARGS__})
#define OPERANDS(...) (vkern_operand[]){__VA_ARGS__}, COUNT_OF(((vkern_operand[]){__VA_ARGS__}))
#define ARRAYS(...)                                                                                \
    (const vkern_array *[]){__VA_ARGS__}, COUNT_OF(((const vkern_array *[]){__VA_ARGS__}))
#define OF(array) vkern_of_array(array)

/* These make inputs without faults: f32 from -2 to 2, and i32 from 0 to below `bound`. */
vkern_array *scene_reals(scene *s, int ndim, const size_t *shape);
vkern_array *scene_indices(scene *s, int bound, int ndim, const size_t *shape);

/* Room for so many new arrays. All arrays that a scene holds count among its results. */
vkern_array **scene_outputs(scene *s, size_t count);

/* The status for the fault that is armed, to stand for a failure that has no status. */
vkern_status scene_usual_failure(void);

/* These add to the results. */
void scene_note(scene *s, const void *data, size_t bytes);
void scene_note_weights(scene *s, const vkern_weights *weights);

#endif
