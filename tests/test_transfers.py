"""Uploads, reads and mappings among running kernels, on each kind of memory."""

import ctypes as c
import os
import sys

import numpy as np
import pytest

from conftest import SANITIZER
from support import reals, refused

KINDS = {"": "cached", "coherence": "uncached", "bus": "separate"}


def test_the_way_follows_the_memory(run, gpu):
    said = run("tests/c/test_transfers", "shared_memory_needs_no_copy").stderr
    traits = os.environ.get("POOR_TRAITS", "")
    if gpu.is_software and traits in KINDS:
        assert said == f"{KINDS[traits]}\n"
    run("tests/c/test_transfers", "an_upload_overtakes_work_on_other_memory")
    run("tests/c/test_transfers", "a_new_upload_avoids_memory_that_is_still_in_use")


@pytest.mark.parametrize("trait", ["coherence", "bus"])
def test_this_file_on_other_memory(run, build, request, trait):
    """A process has one instance of Vulkan, and so one set of layers."""
    options = ["--no-validation"] * request.config.getoption("--no-validation")
    options += ["-q", "-p", "no:cacheprovider", f"--build-dir={build}", f"--present={trait}"]
    run(sys.executable, "-m", "pytest", __file__, *options, "-k", "not this_file", env=SANITIZER)


@pytest.mark.parametrize("longest", [3000, 40_000, 1_500_000])
def test_transfers_keep_their_place_among_kernels(vk, gpu, longest):
    """The lengths are those of an upload in a command buffer, in one piece, and in several."""
    rng = np.random.default_rng(longest)
    hosts = [rng.integers(0, 9, 2 * longest, np.int32) for _ in range(4)]
    arrays = [gpu.array(host) for host in hosts]

    def part(length):
        which, start = rng.integers(len(hosts)), int(rng.integers(longest))
        return arrays[which].slice(0, start, length), hosts[which][start:][:length]

    for _ in range(60 if longest > 10**6 else 300):
        length = int(rng.integers(longest // 2, longest))
        (a, host_a), (b, host_b), (out, host_out) = (part(length) for _ in range(3))
        kind = rng.choice(["add"] * 5 + ["write", "new", "read", "map", "overwrite", "both"])
        fresh = np.arange(length, dtype=np.int32) + rng.integers(99, dtype=np.int32)
        if kind == "add":
            vk.add(a, b, out=out)
            host_out[:] = host_a + host_b
        elif kind == "write":
            out.write(fresh)
            host_out[:] = fresh
        elif kind == "new":
            vk.add(gpu.array(fresh), b, out=out)
            host_out[:] = fresh + host_b
        elif kind == "read":
            np.testing.assert_array_equal(a.read(), host_a)
        else:
            with out.mapped("read" if kind == "map" else kind) as elements:
                assert kind == "overwrite" or (elements == host_out).all()
                if kind != "map":
                    elements[:] = host_out[:] = fresh
    for array, host in zip(arrays, hosts, strict=True):
        np.testing.assert_array_equal(array.read(), host)


def test_work_that_would_race_with_a_mapping_is_refused(vk, gpu, rng):
    values = reals(rng, 100)
    array = gpu.array(values)
    front, back = array.slice(0, 0, 50), array.slice(0, 50, 50)
    with front.mapped("read"), front.mapped("read"):
        np.testing.assert_array_equal(vk.add(array, array).read(), 2 * values)
        for write in (lambda: array.fill(0), lambda: array.write(values)):
            with refused("ARGUMENT", "would write is mapped"):
                write()
        with refused("ARGUMENT", "is mapped"), array.mapped("both"):
            pass
    with front.mapped("both") as elements:
        for read in (array.read, lambda: vk.add(array, array)):
            with refused("ARGUMENT", "would read is mapped"):
                read()
        back.fill(2)
        elements += 1
    np.testing.assert_array_equal(array.read(), [*values[:50] + 1, *[2] * 50])


def test_a_mapping_of_bytes_leaves_their_neighbours_alone(gpu):
    array = gpu.array(np.zeros(11, bool))
    with array.slice(0, 1, 5).mapped("overwrite") as elements:
        array.slice(0, 6, 1).fill(1)
        elements[:] = [1, 0, 1, 0, 1]
    np.testing.assert_array_equal(array.read(), [0, 1, 0, 1, 0, 1, 1, 0, 0, 0, 0])


def test_a_lazy_sees_the_elements_from_before_a_mapping(vk, gpu):
    array = gpu.array(np.float32([1, 2, 3]))
    doubled = vk.lazy("add", array, array)
    with array.mapped("overwrite") as elements:
        elements[:] = 0
    np.testing.assert_array_equal(doubled.compute().read(), [2, 4, 6])


def test_a_mapping_outlives_its_array(vk, gpu):
    used = gpu.memory().used_bytes
    array, mapping = gpu.array(np.float32([5])), c.c_void_p()
    vk.call("array_map", array, 3, c.byref(mapping))
    del array
    gpu.array(np.float32([6]))
    assert c.c_float.from_address(vk.lib.vkern_mapping_data(mapping)).value == 5
    vk.call("array_unmap", mapping)
    assert gpu.memory().used_bytes <= used


def test_what_cannot_be_mapped(vk, gpu):
    array, mapping = gpu.poisoned((4, 6)), c.c_void_p()
    for view in (array.transpose(), array.slice(1, 0, 3), array.broadcast((2, 4, 6))):
        with refused("SHAPE", "not row-major without gaps"), view.mapped("read"):
            pass
    with refused("ARGUMENT", "access is 0"):
        vk.call("array_map", array, 0, c.byref(mapping))
    for empty in (gpu.empty((0, 3)), array.slice(0, 1, 0)):
        vk.call("array_map", empty, 3, c.byref(mapping))
        vk.call("array_unmap", mapping)
    recording = c.c_void_p()
    vk.call("recording_begin", gpu, c.byref(recording))
    with refused("ARGUMENT", "while recording"), array.mapped("read"):
        pass
    vk.lib.vkern_recording_release(recording)
