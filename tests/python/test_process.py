"""Devices, fusion, memory, threads, signals and fork, mostly in interpreters of their own."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkern
from conftest import ROOT, SANITIZER

pytestmark = pytest.mark.arrays


def test_importing_opens_no_device(python):
    python(
        """
        import vkern, vkern.random
        assert "libvulkan" not in open("/proc/self/maps").read()
        assert vkern.result_type(vkern.int32, vkern.float32) == vkern.float64
        """
    )


def test_without_vulkan_the_first_array_says_so(python):
    done = python("import vkern; vkern.zeros(1)", status=1, VKERN_VULKAN_LIBRARY="/no/such.so")
    assert "RuntimeError" in done.stderr
    assert "/no/such.so" in done.stderr


def test_choosing_a_device():
    device = vkern.Device()
    assert device is vkern.Device(device.index) is vkern.Device(device.info.uuid)
    assert device is vkern.zeros(1, device=device.index).device is vkern.random.Generator().device
    assert device.info == vkern.list_devices()[device.index]
    assert device.name in repr(device)
    assert device.supports("float32")
    for missing in (99, -1, "no such GPU"):
        with pytest.raises(ValueError, match=str(missing)):
            vkern.Device(missing)


def test_arrays_stay_on_their_device_until_they_are_moved(python, faulty):
    python(
        """
        import pytest, vkern
        a, b = vkern.arange(3, device=0), vkern.asarray([4, 5, 6], device=1)
        assert (a.device.index, (b + [1, 1, 1]).device.index, b[[0]].device.index) == (0, 1, 1)
        for mixed in (lambda: a + b, lambda: vkern.concat([a, b]), lambda: b[a]):
            with pytest.raises(ValueError, match="device"):
                mixed()
        assert (a.to_device(1) + b).tolist() == [4, 6, 8]
        """,
        **faulty(GPUS="AB"),
    )


def test_data_from_the_host_join_a_networks_weights(python, faulty):
    python(
        """
        import numpy as np, vkern
        from vkern import nn
        x = np.ones((1, 1, 1, 1), np.float32)
        w, row = vkern.asarray(x, device=1), vkern.ones(1, "float32", device=1)
        results = [
            nn.dense(x, w[0, 0]), nn.conv2d(x, w), nn.batch_norm(x, row, row),
            nn.layer_norm(x, row), nn.softmax(x, add=w), nn.log_softmax(x, add=w),
            nn.dropout(x, 0, vkern.random.Generator(device=1)),
        ]
        assert [y.device.index for y in results] == [1] * 7
        assert [y.item() for y in results] == [1, 1, 0, 0, 1, 0, 1]
        """,
        **faulty(GPUS="AB"),
    )


def test_without_64_bit_floats_the_defaults_have_32(python, poorer):
    python(
        """
        import numpy as np, pytest, vkern
        made = vkern.asarray([1.5]), vkern.empty(1), vkern.full(0, 1.5), vkern.linspace(0, 1, 0)
        assert {x.dtype.name for x in (*made, vkern.random.Generator().normal(0))} == {"float32"}
        assert vkern.asarray(1j).dtype == "complex64" and not vkern.Device().supports("float64")
        stored = vkern.asarray(np.float64([0.1, 0.2]))
        assert stored[1].item() == 0.2
        with pytest.raises(TypeError, match="64"):
            stored + 1
        """,
        **poorer("wide-types"),
    )


def test_a_device_reports_its_memory():
    device = vkern.Device()
    device.trim()
    before = device.memory()
    x = vkern.empty(2**25, "float32")
    during = device.memory()
    assert during.used_bytes - before.used_bytes == x.nbytes
    assert during.used_bytes <= during.reserved_bytes <= during.limit_bytes
    del x
    device.trim()
    assert device.memory() == before


def test_chains_are_one_kernel_each(python, tmp_path):
    python(
        """
        import numpy as np, vkern
        a, b, amplitude = (vkern.asarray(np.ones(64, "f4")) for _ in range(3))
        field, mask = vkern.asarray(np.ones(64, "c8")), vkern.asarray(np.ones(64, bool))
        np.testing.assert_allclose(
            np.asarray(vkern.maximum(vkern.exp(a * b + a) - vkern.sqrt(b), b)), np.e**2 - 1, 1e-6)
        assert float(vkern.sum((abs(field * 3) - amplitude) ** 2 * mask)) == 4 * 64
        a[8:] += b[8:] * 2
        """,
        VKERN_RECORD=str(tmp_path / "problems.txt"),
    )
    problems = (tmp_path / "problems.txt").read_text().splitlines()
    assert [line.split()[0] for line in problems if line[0] != "#"] == ["map", "reduce", "map"]


def test_new_scalars_and_sizes_need_no_new_pipeline(python, faulty):
    done = python(
        """
        import sys, numpy as np, vkern
        def run(length, number):
            x = vkern.asarray(np.arange(length, dtype="f4"))
            assert float((x * number + 1)[-1]) == (length - 1) * number + 1
        run(1001, 3)
        print("warm", file=sys.stderr, flush=True)
        for step in range(50):
            run(1001 + 4 * step, step - 7)
        """,
        **faulty(SAY_PIPELINES="1"),
    )
    first, later = done.stderr.split("warm")
    assert "new pipeline" in first
    assert "new pipeline" not in later


def test_small_calls_run_no_python_code():
    a = vkern.ones((4, 4), "float32")
    entered = []
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code.co_name))
    try:
        a[1] = -a[2] * 2
        a += vkern.exp(a.T).astype(vkern.float32)
        vkern.add(a, a @ a, out=a)
        a.reshape(2, -1).transpose(1, 0).sum(axis=0), vkern.sum(a), vkern.where(a < 1, a, 0)
    finally:
        sys.setprofile(None)
    assert entered == []


@pytest.mark.skipif("LD_PRELOAD" in SANITIZER, reason="the sanitizer holds on to what is freed")
def test_memory_is_flat_over_100_000_calls(python):
    python(
        """
        import contextlib, ctypes, gc, os, sys, vkern
        device, x = vkern.Device(), vkern.ones(64, "float32")
        def measure(rounds):
            global x
            for step in range(rounds):  # 20 calls each
                x = vkern.maximum(x * 0.5 + step, 1) - abs(x)
                y = (x[::2].reshape(4, 8).T + 0.5) ** 2 * step
                x[0] = (y.astype("float32") > 0).any()
                assert x.shape + y.shape + x.strides == (64, 8, 4, 4)
                with contextlib.suppress(ValueError):
                    x + y
                if step % 100 == 0:
                    x[[1, 2]].tolist()
            device.wait()
            gc.collect()
            # What is free stays resident, and how much depends on the host's lead over the device.
            ctypes.CDLL(None).malloc_trim(0)
            pages = int(open("/proc/self/statm").read().split()[1])
            return device.memory()[:2], sys.getallocatedblocks(), pages * os.sysconf("SC_PAGESIZE")
        before, after = measure(5000), measure(5000)
        assert after[0] == before[0], (before, after)
        assert after[1] - before[1] < 200 and after[2] - before[2] < 2**20, (before, after)
        """,
        VK_INSTANCE_LAYERS="",
        # With an arena for each of the driver's threads, Mesa 26 takes 300,000 calls to level off.
        MALLOC_ARENA_MAX="1",
    )


def test_threads_share_arrays_and_pending_results():
    shared, total = vkern.arange(64, dtype="int32"), vkern.zeros(64, "int32")
    pending = [shared * step for step in range(12)]

    def work(number):
        for step, result in enumerate(pending):
            vkern.add(total, result, out=total)
            assert (result + number)[1:].tolist() == [i * step + number for i in range(1, 64)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    np.testing.assert_array_equal(np.asarray(total), np.arange(64) * 4 * sum(range(12)))


# A wait that kept the GIL would get no signal from the other thread. One that ignored signals would
# run the handler only once, at its end. The products grow until they outlast three signals.
INTERRUPTED = """
    import signal, sys, threading, time, vkern
    signals = None
    def handle(*_):
        global signals
        if signals is not None and (signals := signals + 1) == 3:
            signals = None
            raise KeyboardInterrupt
    def send():
        while not time.sleep(0.02):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    def wait_until_interrupted(wait):
        global signals, product
        for side in (2**power for power in range(8, 15)):
            x = vkern.ones((side, side), "float32")
            product = x @ x @ x
            signals = 0
            wait(product[:1])
            signals = None
        sys.exit("no wait was interrupted")
    signal.signal(signal.SIGINT, handle)
    threading.Thread(target=send, daemon=True).start()
"""


def test_ctrl_c_interrupts_a_wait_and_the_device_works_on(python):
    python(
        INTERRUPTED
        + """
    try:
        wait_until_interrupted(lambda row: row.tolist())
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    assert product[-1].tolist() == [len(product) ** 2] * len(product)
    """
    )


def test_ctrl_c_ends_a_program(python):
    script = INTERRUPTED + "    wait_until_interrupted(lambda row: row.device.wait())"
    assert "KeyboardInterrupt" in python(script, status=-signal.SIGINT).stderr


def test_a_program_may_end_while_work_and_threads_go_on(python):
    python(
        """
        import threading, vkern
        x, started = vkern.ones((256, 256), "float32"), threading.Event()
        def work():
            while True:
                (x @ x).tolist()
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        pending, running = x + 1, x @ x
        """
    )


def test_a_program_may_end_while_a_thread_is_in_its_own_derivative(python):
    python(
        """
        import threading, vkern
        started = threading.Event()
        def derivative(gradient):
            started.set()
            threading.Event().wait()
        def work():
            w = vkern.nn.parameter([1.0])
            with vkern.nn.Tape() as tape:
                y = vkern.nn.custom_gradient(lambda x: (x, derivative))(w)
            tape.gradient(y, w)
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        """
    )


def test_fork(python):
    python(
        """
        import os, sys, pytest, vkern
        def in_child(work):
            if os.fork() == 0:
                work()
                sys.exit(7)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            assert status == 7, status
        def compute():
            assert (vkern.arange(3) + 1).tolist() == [1, 2, 3]
        in_child(compute)
        x, generator = vkern.arange(3), vkern.random.Generator()
        pending = x + 1
        def be_refused():
            uses = [x.tolist, pending.tolist, x.device.wait, x.__neg__, x.sum, generator.bits]
            for use in (*uses, vkern.Device, compute, lambda: x[1:]):
                with pytest.raises(RuntimeError, match="forked"):
                    use()
        in_child(be_refused)
        assert pending.tolist() == [1, 2, 3]
        """
    )


@pytest.mark.slow
def test_the_example(python):
    lines = python((ROOT / "examples" / "kmeans.py").read_text()).stdout.splitlines()
    centres = sorted([float(word) for word in line.split()] for line in lines)
    np.testing.assert_allclose(centres, [[-4, 0], [0, 5], [4, -1]], atol=0.1)
