"""An error that shows after its call belongs to its value, and to what depends on that."""

import ctypes as c
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import indexing as ix
from support import refused

pytestmark = pytest.mark.arrays


@pytest.fixture(autouse=True)
def no_error_is_left(vk, gpu):
    yield
    vk.call("device_wait", gpu)


@pytest.fixture
def table(gpu):
    return gpu.array(np.float32([10, 20, 30]))


@pytest.fixture
def gathered(gpu, table):
    return lambda index, out=None: ix.gather(table, gpu.array(np.array([1, index])), 0, out)


@pytest.fixture
def elsewhere():
    """Calls a function on a second thread, the same each time."""
    with ThreadPoolExecutor(1) as thread:
        yield lambda function, *arguments: thread.submit(function, *arguments).result()


def bad(index):
    return refused("INDEX", f"index {index}, which is out of range for an axis of length 3$")


def assert_raises_once(array, index, values):
    with bad(index):
        array.read()
    assert array.read().tolist() == values


def test_an_unrelated_read_neither_raises_nor_uses_the_error_up(gpu, table, gathered, elsewhere):
    result = gathered(7)
    for unrelated in (table, gathered(2), gpu.empty(0), result.slice(0, 0, 0, 1)):
        assert elsewhere(unrelated.read).tolist() == unrelated.read().tolist()
    assert_raises_once(result, 7, [20, 0])


def test_each_thread_that_reads_is_told_once(vk, gathered, elsewhere):
    result = gathered(7)
    elsewhere(assert_raises_once, result, 7, [20, 0])
    assert_raises_once(result, 7, [20, 0])
    assert vk.add(result, result).read().tolist() == [40, 0]


def test_a_wait_reports_only_the_threads_own_calls(vk, gpu, gathered, elsewhere):
    own, others = gathered(7), elsewhere(gathered, 8)
    with ThreadPoolExecutor(1) as third:
        third.submit(vk.call, "device_wait", gpu).result()
    with bad(8):
        elsewhere(vk.call, "device_wait", gpu)
    vk.call("device_poll", gpu, c.c_double(60), c.byref(c.c_bool()))
    with bad(7):
        vk.call("device_wait_for", gpu, c.c_double(60), c.byref(c.c_bool()))
    assert own.read().tolist() == elsewhere(others.read).tolist() == [20, 0]
    assert_raises_once(others, 8, [20, 0])


def test_each_result_has_its_own_error(vk, gpu, gathered):
    first, second, _ = gathered(7), gathered(8), gathered(9)
    assert_raises_once(second, 8, [20, 0])
    assert_raises_once(first, 7, [20, 0])
    with bad(9):
        vk.call("device_wait", gpu)


def test_a_wait_does_not_repeat_what_a_read_has_said(vk, gpu, gathered):
    first, _ = gathered(7), gathered(7)
    vk.call("device_flush", gpu)
    assert_raises_once(first, 7, [20, 0])


@pytest.mark.parametrize("is_known", [False, True])
def test_what_is_computed_from_it_raises(vk, gpu, table, gathered, is_known):
    result = gathered(7)
    if is_known:
        table.read()
    for _ in range(3000):  # The stream's batches go round.
        result = vk.copy(result)
    result = vk.add(result, result)
    vk.call("device_flush", gpu)  # A kernel that computed it on the way would taint the whole.
    joined = ix.concatenate([table, result])
    del result
    assert joined.slice(0, 0, 3, 1).read().tolist() == [10, 20, 30]
    assert_raises_once(joined.slice(0, 4, 3, -2), 7, [0, 30, 10])


def test_every_call_that_takes_indices_taints_its_result(gpu, table):
    def scattered(write, indices):
        target = gpu.array(np.zeros(3, np.float32))
        write(gpu.array(np.float32([5, 6])), indices, 0, target)
        return target

    for index, (make, values) in enumerate(
        [
            (lambda indices: ix.gather_along(table, indices), [20, 0]),
            (lambda indices: scattered(ix.scatter, indices), [0, 5, 0]),
            (lambda indices: scattered(ix.scatter_add, indices), [0, 5, 0]),
            (lambda indices: ix.one_hot(indices, 3), [[0, 1, 0], [0, 0, 0]]),
            (lambda indices: ix.ravel_indices([indices], [3]), [1, 3]),
            (lambda indices: ix.gather(gpu.empty((3, 0)), indices).transpose(), []),
        ],
        start=3,
    ):
        indices = gpu.array(np.array([1, index]))
        result = make(indices)
        assert indices.read().tolist() == [1, index]
        assert_raises_once(result, index, values)


def test_a_call_by_mask_raises_if_its_mask_depends_on_it(gpu, table):
    mask = gpu.array(np.array([True, False, True]))
    spoilt = ix.gather(mask, gpu.array(np.array([0, 7, 2])))
    assert ix.mask_read(table, mask).read().tolist() == [10, 30]
    with bad(7):
        ix.nonzero(spoilt)
    assert ix.mask_read(table, spoilt).read().tolist() == [10, 30]


def test_memory_that_is_handed_out_again_is_clean(vk):
    with vk.Device() as gpu:
        table, indices = gpu.array(np.float32([10, 20, 30])), gpu.array(np.array([1, 7]))
        ix.gather(table, indices)
        vk.call("device_flush", gpu)
        assert gpu.empty(2).read().tolist() == [20, 0]
        with bad(7):
            vk.call("device_wait", gpu)


def test_memory_that_is_overwritten_is_clean(vk, gpu, gathered):
    uploaded, filled, again, half = (gathered(7) for _ in range(4))
    uploaded.write(np.float32([1, 2]))
    assert uploaded.read().tolist() == [1, 2]
    assert filled.fill(4).read().tolist() == [4, 4]
    assert gathered(0, again).read().tolist() == [20, 10]
    assert half.slice(0, 0, 1, 1).fill(4).read().tolist() == [4]
    assert_raises_once(half, 7, [4, 0])


def test_memory_that_is_only_changed_is_not(vk, gpu, table):
    ones = gpu.array(np.ones((3, 1), np.float32))
    for index, (change, values) in enumerate(
        [
            (lambda x: vk.add(x, x, out=x), [20, 0, 60]),
            (lambda x: x.slice(0, 0, 2, 2).fill(1), [1, 0, 1]),
            (
                lambda x: ix.scatter(gpu.empty(()).fill(1), gpu.array(np.array([0])), 0, x),
                [1, 0, 30],
            ),
            (lambda x: vk.matmul(ones, gpu.empty(1).fill(1), out=x, beta=1), [11, 1, 31]),
        ],
        start=3,
    ):
        result = ix.gather(table, gpu.array(np.array([0, index, 2])))
        change(result)
        assert_raises_once(result, index, values)


def test_a_users_kernel_passes_it_on(vk, gpu, gathered, template):
    axpy = template("axpy").loaded(vk)
    updated, clean = gathered(7), gathered(0)
    axpy.run(gpu, [clean], [2], [updated])
    assert clean.read().tolist() == [20, 10]
    assert_raises_once(updated, 7, [60, 20])


def test_each_replay_answers_for_its_own_indices(vk, gpu, table, elsewhere):
    indices, recording = gpu.array(np.array([1, 2])), c.c_void_p()
    vk.call("recording_begin", gpu, c.byref(recording))
    result = vk.copy(ix.gather(table, indices))
    vk.call("recording_end", recording)

    def replay(index):
        indices.write(np.array([1, index]))
        vk.call("recording_replay", recording)

    for index in (7, 8):
        replay(index)
        assert_raises_once(result, index, [20, 0])
    replay(0)
    assert elsewhere(result.read).tolist() == [20, 10]
    vk.lib.vkern_recording_release(recording)


def test_each_call_of_a_long_replay_answers_for_its_own(vk, gpu, table):
    """It has two sections, and the replays go round the ring of fault records."""
    indices, recording = [gpu.array(np.array([1, 2])) for _ in range(130)], c.c_void_p()
    results = [gpu.empty(2) for _ in indices]
    vk.call("recording_begin", gpu, c.byref(recording))
    for chosen, result in zip(indices, results, strict=True):
        ix.gather(table, chosen, 0, result)
    vk.call("recording_end", recording)
    for turn in range(25):
        spoilt = {at: 3 + at + turn for at in (0, 1 + turn, 127, 129)}
        for at, index in spoilt.items():
            indices[at].write(np.array([1, index]))
        vk.call("recording_replay", recording)
        assert [results[at].read().tolist() for at in (2 + turn, 126, 128)] == [[20, 30]] * 3
        for at, index in spoilt.items():
            assert_raises_once(results[at], index, [20, 0])
            indices[at].write(np.array([1, 2]))
    vk.lib.vkern_recording_release(recording)


def test_more_errors_than_are_told_apart(vk, gpu, table, gathered, elsewhere):
    others = elsewhere(gathered, 5)
    kept = gathered(7)
    for _ in range(2500):
        gathered(8)
    total = gathered(0)
    for _ in range(2500):
        vk.add(total, gathered(9), out=total)
    assert table.read().tolist() == [10, 20, 30]
    assert_raises_once(total, 9, [50020, 10])
    assert_raises_once(kept, 7, [20, 0])
    with bad(8):
        vk.call("device_wait", gpu)
    elsewhere(assert_raises_once, others, 5, [20, 0])


def test_a_lazy_that_lacks_memory_fails_nothing_else(vk, elsewhere):
    with vk.Device(memory_limit=2**23) as gpu:
        ballast, one = gpu.empty(2**20), gpu.array([1])
        large = vk.lazy("add", one.broadcast((2**20,)), 1)
        small = [vk.lazy("add", one, number) for number in range(100)]
        elsewhere(vk.call, "device_wait", gpu)
        vk.call("device_poll", gpu, c.c_double(60), c.byref(c.c_bool()))
        assert [each.read()[0] for each in small] == list(range(1, 101))
        for needs_it in (large.read, lambda: vk.call("device_wait", gpu), lambda: one.fill(0)):
            with refused("OUT_OF_MEMORY", "4.00 MiB more are needed"):
                needs_it()
        del ballast
        assert (large.read() == 2).all()
