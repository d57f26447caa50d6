#include "spirv/rewrite/rewrite.h"

#include "base/numbers.h"
#include "base/table.h"

uint64_t workgroup_invocations(const editor *editor) {
    const uint32_t *mode = spirv_find(&editor->head, OP_EXECUTION_MODE, 2, LOCAL_SIZE);
    return (uint64_t)word_of(mode, 3) * word_of(mode, 4) * word_of(mode, 5);
}

/* For the id at this place: the bytes of a type or of what a pointer into shared memory points to,
 * or the value of a constant. */
static int64_t number_at(const table *numbers, const uint32_t *at, uint32_t place) {
    const int64_t *found =
        place < length_of(at) ? table_find(numbers, at + place, sizeof *at) : NULL;
    return found ? *found : 0;
}

static int64_t number_of(const table *numbers, const uint32_t *at) {
    const uint32_t second = word_of(at, 2), third = word_of(at, 3);
    int64_t sum = 0;
    switch (opcode_of(at)) {
    case OP_TYPE_BOOL:
        return 4;
    case OP_TYPE_INT:
    case OP_TYPE_FLOAT:
        return second / 8;
    case OP_TYPE_VECTOR:
    case OP_TYPE_MATRIX:
        return number_at(numbers, at, 2) * third;
    case OP_TYPE_ARRAY:
        return number_at(numbers, at, 2) * number_at(numbers, at, 3);
    case OP_TYPE_STRUCT:
        for (uint32_t member = 2; member < length_of(at); member++)
            sum += number_at(numbers, at, member);
        return sum;
    case OP_TYPE_POINTER:
        return second == STORAGE_WORKGROUP ? number_at(numbers, at, 3) : 0;
    case OP_CONSTANT:
        return third;
    default:
        return 0;
    }
}

int64_t workgroup_shared_bytes(editor *editor) {
    table numbers = {0};
    int64_t bytes = 0;
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        const int64_t number = MIN(number_of(&numbers, at), INT32_MAX);
        const uint32_t *id = at + 1 + (opcode_of(at) == OP_CONSTANT);
        if (number > 0 && length_of(at) > 1 &&
            !table_find_or_insert(&numbers, id, sizeof *id, &number, sizeof number))
            editor->status = FAIL_HOST_MEMORY();
        if (opcode_of(at) == OP_VARIABLE)
            bytes += number_at(&numbers, at, 1);
    }
    table_clear(&numbers, NULL, NULL);
    return bytes;
}
