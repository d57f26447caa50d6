"""Lazies: that they fuse, and that they stand for the values of the moment they were made."""

import threading

import numpy as np
import pytest

from elementwise import assert_same
from support import refused

pytestmark = pytest.mark.arrays


@pytest.fixture
def logged(vk, printed, monkeypatch):
    """A device, and a function that gives the problems that it has newly met."""
    monkeypatch.setenv("VKERN_LOG", "select")
    with vk.Device() as gpu:
        yield gpu, lambda: [x.split(" -> ")[0][7:] for x in printed().splitlines() if " -> " in x]


def test_a_chain_is_one_kernel_and_an_unused_one_none(vk, logged):
    gpu, problems = logged
    a = gpu.array([1, 2, 3, 0, 0])
    vk.lazy("exp", a)
    doubled = vk.lazy("mul", a, 2)
    total = vk.reduce(vk.lazy("mul", doubled, doubled), "sum")
    del doubled
    assert total.read() == 56
    vk.call("device_wait", gpu)
    assert problems() == ["reduce f32 5 op=sum of=mul(a,s0)/mul(t0,t0)"]


def test_waiting_computes_what_is_held(vk, logged):
    gpu, problems = logged
    held = vk.lazy("neg", gpu.array([1, 2, 3]))
    assert problems() == []
    vk.call("device_wait", gpu)
    assert problems() == ["map f32 3 op=neg"]
    assert held.read().tolist() == [-1, -2, -3]


WRITES = {
    "upload": lambda vk, gpu, a: a.write(np.zeros((2, 2))),
    "fill a view": lambda vk, gpu, a: a.slice(1, 1, 1).fill(0),
    "in place": lambda vk, gpu, a: vk.map("add", a, a, out=a),
    "from a lazy": lambda vk, gpu, a: vk.assign(vk.lazy("neg", a.transpose()), a),
    "matmul": lambda vk, gpu, a: vk.matmul(a, a, out=a),
    "random": lambda vk, gpu, a: vk.Generator(gpu).uniform((2, 2), out=a),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_an_input_changes_no_lazy(vk, gpu, write):
    a = gpu.array([[1, 2], [3, 4]])
    later = vk.lazy("add", vk.lazy("neg", a), 10)
    WRITES[write](vk, gpu, a)
    assert later.read().tolist() == [[9, 8], [7, 6]]
    assert a.read().tolist() != [[1, 2], [3, 4]]


def test_a_write_to_a_computed_lazy_changes_it_and_not_its_users(vk, gpu):
    first = vk.lazy("neg", gpu.array([1, 2]))
    second = vk.lazy("add", first, 10)
    first.compute().fill(0)
    assert second.read().tolist() == [9, 8]
    assert vk.lazy("add", first, 10).read().tolist() == [10, 10]


def test_chains_past_each_limit_are_split(vk, gpu):
    start = np.arange(5, dtype=np.int32)
    scalars = steps = inputs = casts = gpu.array(start)
    for i in range(200):
        scalars = vk.lazy("add", scalars, i)
        steps = vk.lazy("add", steps, steps) if i < 20 else vk.lazy("neg", steps)
        inputs = vk.lazy("add", inputs, gpu.array(start))
        casts = vk.lazy_cast(casts, np.int32)
    assert_same(scalars.read(), start + sum(range(200)))
    assert_same(steps.read(), start << 20)
    assert_same(inputs.read(), 201 * start)
    assert_same(casts.read(), start)


def test_a_loop_that_looks_at_its_state_settles_on_a_few_pipelines(vk, logged):
    gpu, problems = logged
    state = gpu.array(np.int64([1, 2]))
    for step in range(1, 50):
        state = vk.lazy("add", state, step)
        assert vk.reduce(state, "sum").read() == 3 + step * (step + 1)
    assert len(problems()) <= 3


def test_pending_lazies_give_their_inputs_up_when_memory_is_short(vk):
    with vk.Device(memory_limit=16 << 20) as gpu:
        held = [vk.lazy("neg", gpu.empty(2**16).slice(0, 0, 1).fill(i)) for i in range(200)]
        assert [x.read()[0] for x in held] == [-i for i in range(200)]
        held.clear()
        assert gpu.memory().used_bytes == 0


def test_refusals_come_at_once(vk, gpu):
    negated = vk.lazy("neg", gpu.empty((2, 3)))
    with refused("SHAPE", r"shapes \(2, 3\) and \(2\) do not broadcast"):
        vk.lazy("add", negated, gpu.empty(2))
    with refused("DTYPE", "shl does not take type f32"):
        vk.lazy("shl", negated, 1)
    with refused("LIMIT", "less than 8 GiB"):
        vk.lazy("add", gpu.empty((2**16, 1)), gpu.empty(2**16))


def test_threads_share_lazies_and_their_inputs(vk, gpu):
    counter = gpu.array(np.int32([0] * 64))
    shared, seen = vk.lazy("add", counter, 7), []

    def work():
        for _ in range(100):
            snapshot = vk.lazy("add", counter, shared)
            vk.map("add", counter, 1, out=counter)
            seen.append(len(set(snapshot.read().tolist())))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [1] * 400
    assert (counter.read() == 400).all()
    assert (shared.read() == 7).all()
