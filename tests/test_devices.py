"""Finding devices, their memory, and the pipeline cache."""

import ctypes as c
import gc
import os

import numpy as np
import pytest

from lacks import skip_without_memory
from support import refused

MIB = 2**20
NO_DRIVER = {"VK_DRIVER_FILES": "/missing.json", "VK_ICD_FILENAMES": "/missing.json"}


def test_the_validation_layer_is_loaded(gpu, request):
    if request.config.getoption("--no-validation"):
        pytest.skip("validation is off")
    with open("/proc/self/maps") as maps:
        assert "VkLayer_khronos_validation" in maps.read()


def test_the_list_holds_the_open_device(vk, gpu):
    count, listed, own = c.c_int(), vk.DeviceInfo(), gpu.info()
    vk.call("device_count", c.byref(count))
    vk.call("device_describe", own.index, c.byref(listed))
    assert bytes(listed) == bytes(own)
    with refused("NO_DEVICE", f"index is {count.value}"):
        vk.call("device_describe", count.value, c.byref(listed))


def test_a_device_is_chosen_by_index_name_or_uuid(vk, gpu):
    own = gpu.info()
    name, uuid = own.name.decode(), own.uuid.decode()
    for wanted in (name.upper()[1:], str(own.index), uuid, f"GPU-{uuid[:8].upper()}"):
        with vk.Device(name=wanted) as device:
            assert device.info().name == own.name
    with vk.Device(index=own.index) as device:
        assert device.info().uuid == own.uuid


@pytest.mark.parametrize(
    "options", [{"name": "Voodoo"}, {"index": 63}, {"index": 100}, {"index": -2}]
)
def test_an_unknown_gpu_lists_the_known_ones(vk, gpu, options):
    with pytest.raises(vk.Error, match="the devices are 0: ") as caught:
        vk.Device(**options)
    assert caught.value.status == vk.Status.NO_DEVICE
    assert gpu.info().name.decode() in str(caught.value)


def test_options_come_before_the_environment(vk, gpu, monkeypatch):
    monkeypatch.setenv("VKERN_GPU", "Voodoo")
    with refused("NO_DEVICE", "Voodoo"):
        vk.Device()
    with vk.Device(index=gpu.info().index) as device:
        assert device.info().uuid == gpu.info().uuid


@pytest.mark.parametrize("program", ["example_matmul", "vktune", "vkbench"])
def test_no_loader_and_no_driver_are_told_apart(run, program):
    no_loader = {"VKERN_VULKAN_LIBRARY": "libmissing.so"}
    assert "cannot open the Vulkan loader" in run(program, status=1, env=no_loader).stderr
    assert "no Vulkan driver" in run(program, status=1, env=NO_DRIVER).stderr


def test_the_library_prints_nothing_unasked(run):
    done = run("example_matmul")
    assert (done.stdout, done.stderr) == ("the mean of a @ b is 63.863\n", "")


def test_a_larger_struct_than_the_library_knows_is_filled_as_far_as_it_can(vk):
    words = (c.c_uint64 * 7)(56, 1, 1, 1, 1, 77, 77)
    with vk.Device(memory_limit=MIB) as gpu:
        vk.call("device_get_memory", gpu, words)
    assert list(words) == [56, 0, 0, MIB, 0, 77, 77]


def test_memory_is_reused_and_can_be_given_back(vk):
    with vk.Device() as gpu:
        a = gpu.empty(50_000).fill(1)
        reserved = gpu.memory().reserved_bytes
        for _ in range(500):
            a = vk.copy(a)
        assert gpu.memory().reserved_bytes == reserved
        assert (a.read() == 1).all()
        del a
        assert gpu.memory().used_bytes == 0
        vk.call("device_trim", gpu)
        assert gpu.memory().reserved_bytes == 0


def test_more_arrays_than_a_driver_has_allocations(gpu):
    arrays = [gpu.array(np.float32(i)) for i in range(5000)]
    assert [float(array.read()) for array in arrays[::499]] == list(range(0, 5000, 499))


def test_exhausted_memory_is_an_error_that_passes(vk):
    with vk.Device(memory_limit=64 * MIB) as gpu:
        kept = gpu.empty(10 * MIB).fill(2)
        with refused("OUT_OF_MEMORY", "40.00 MiB more are needed with 40.00 MiB in use"):
            vk.copy(kept).read()
        # The scratch memory for an overlap is missing, so the whole call is refused.
        with refused("OUT_OF_MEMORY", "the limit is 64.00 MiB"):
            vk.add(kept.slice(0, 10 * MIB - 1, 10 * MIB, -1), kept, out=kept)
        assert (kept.read() == 2).all()
        del kept
        gc.collect()  # The errors' tracebacks hold the array.
        assert gpu.empty(16 * MIB).shape == (16 * MIB,)


def test_the_last_free_memory_is_used_wherever_it_lies(vk):
    with vk.Device(memory_limit=512 * MIB) as gpu:
        skip_without_memory(gpu, 576)
        gpu.empty(128 * MIB)
        kept = gpu.empty(16 * MIB)
        assert gpu.array([7]).read() == 7
        assert gpu.memory().used_bytes == 4 * kept.shape[0]


def test_each_pipeline_is_on_disk_as_soon_as_it_is_made(vk, tmp_path):
    """So it does not matter how the process ends, or what others write meanwhile."""
    with vk.Device(cache=tmp_path) as first, vk.Device(cache=tmp_path) as second:
        assert not list(tmp_path.iterdir())
        first.empty(4).fill(1)
        (file,) = tmp_path.iterdir()
        written = file.stat().st_ino
        ones = second.empty(4).fill(1)
        assert vk.add(ones, ones).read().tolist() == [2] * 4
        assert len(list(tmp_path.iterdir())) == 2
    assert file.stat().st_ino == written


def test_filling_the_device_ends_with_an_error(vk):
    with vk.Device() as gpu:
        limit, arrays = gpu.info().memory_bytes, []
        if limit > 8 * 2**30:
            pytest.skip("other programs may need this GPU's memory")
        with refused("OUT_OF_MEMORY", "out of device memory"):
            arrays.extend(gpu.empty(128 * MIB) for _ in range(limit // (512 * MIB) + 1))


def test_the_pipeline_cache_survives_damage(run, tmp_path):
    env = {"VKERN_CACHE": tmp_path / "new" / "cache"}
    expected = run("example_matmul", env=env).stdout
    files = sorted(env["VKERN_CACHE"].iterdir())
    file = files[0]
    for damaged in (b"", file.read_bytes()[:-1], file.read_bytes()[:8] + b"\xff" * 999):
        file.write_bytes(damaged)
        with file.open("rb") as opened_before:
            assert run("example_matmul", env=env).stdout == expected
            assert opened_before.read() == damaged
        assert file.read_bytes() != damaged
        assert sorted(file.parent.iterdir()) == files


def test_the_pipeline_cache_has_a_default_place_and_can_be_off(run, tmp_path):
    run("example_matmul", env={"XDG_CACHE_HOME": tmp_path, "VKERN_CACHE": "off"}, cwd=tmp_path)
    assert not list(tmp_path.rglob("vkern*"))
    run("example_matmul", env={"XDG_CACHE_HOME": tmp_path, "VKERN_CACHE": None})
    assert list((tmp_path / "vkern").glob("vkern-pipelines-*.bin"))
    run("example_matmul", env={"VKERN_CACHE": "/dev/null/unwritable"})


def test_the_cache_folder_is_bounded_and_only_our_files_go(run, tmp_path):
    names = ["holiday.jpg", "vkern-pipelines-oldest.bin", "vkern-pipelines-newer.bin"]
    for age, name in enumerate(names):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 100 * MIB)
        os.utime(tmp_path / name, (age, age))
    run("example_matmul", env={"VKERN_CACHE": tmp_path})
    assert [(tmp_path / name).exists() for name in names] == [True, False, True]


def test_a_lack_of_memory_stays_with_its_value(vk):
    with vk.Device(memory_limit=16 * MIB) as gpu:
        ballast, column = gpu.empty(7 * MIB // 2), gpu.empty((1024, 1)).fill(1)
        large = vk.matmul(column, gpu.empty((1, 1024)).fill(1))
        total, small = vk.reduce(large, "sum"), vk.add(column, column)
        with refused("OUT_OF_MEMORY", "4.00 MiB more are needed"):
            total.read()
        assert (small.read() == 2).all()
        recording = c.c_void_p()
        vk.call("recording_begin", gpu, c.byref(recording))
        vk.add(total, total)
        with refused("OUT_OF_MEMORY", "an earlier result that could not be computed"):
            vk.call("recording_end", recording)
        vk.lib.vkern_recording_release(recording)
        del ballast
        assert total.read() == 1024**2


def test_a_replay_needs_no_more_memory(vk):
    with vk.Device(memory_limit=8 * MIB) as gpu:
        counts, recording = gpu.empty(MIB // 2).fill(1), c.c_void_p()
        vk.call("recording_begin", gpu, c.byref(recording))
        vk.add(counts, counts, out=counts)
        vk.copy(counts.slice(0, MIB // 2 - 1, MIB // 2, -1), out=counts)  # through scratch memory
        vk.call("recording_end", recording)
        ballast = gpu.empty((8 * MIB - gpu.memory().used_bytes) // 4)
        vk.call("recording_replay", recording)
        del ballast
        assert (counts.read() == 4).all()
        vk.lib.vkern_recording_release(recording)
