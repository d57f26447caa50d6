"""Fails each allocation, Vulkan call and write in turn. scene.h says what is checked."""

import os
import re
from pathlib import Path

import pytest

from conftest import ROOT, VALIDATION_LAYER

HERE = Path(__file__).parent
COMPUTING = ("memory", "vulkan", "loss")
STORING = ("memory", "sqlite", "disk")
FAULTS = {
    **dict.fromkeys(("views", "maps", "lazies", "reductions", "products", "indices"), COMPUTING),
    **dict.fromkeys(("draws", "transforms", "kernels", "timers", "recordings"), COMPUTING),
    **dict.fromkeys(("functions", "gradients", "layers", "training"), COMPUTING),
    **dict.fromkeys(("hooks", "many_weights", "transformer"), COMPUTING),
    **dict.fromkeys(("mappings", "transfers", "long_work", "embedding"), COMPUTING),
    **dict.fromkeys(("measuring", "ceilings", "ranking"), COMPUTING),
    "benchmarks": ("memory",),
    **dict.fromkeys(("weights", "checkpoint", "cache"), (*COMPUTING, "disk")),
    **dict.fromkeys(("opening", "tuning"), (*COMPUTING, "sqlite", "disk")),
    **dict.fromkeys(("export", "import", "merge", "creation", "runs"), STORING),
    "prune": (*STORING, "vulkan"),
    "show": ("memory", "sqlite", "vulkan"),
    "shipped": ("memory",),
    "search": ("memory",),
}
# The usual run takes points at even distances where a scene has more than it can afford.
MOST_RUNS = 160
MOST_RUNS_IF_ALL = 1500
MOST_RUNS_IF_SANITIZED = 24
MOST_RUNS_IF_SLOW = {"transforms": 30, "transfers": 8, "ceilings": 16, "benchmarks": 2}
MANY_PIPELINES = {
    *("reductions", "products", "indices", "draws", "transforms", "functions", "layers"),
    *("hooks", "transformer", "ceilings", "benchmarks"),
}
TIMED = {"measuring", "ceilings", "benchmarks", "ranking", "tuning"}


@pytest.fixture
def sweep(run, build, tmp_path):
    # The validation layer would take most of the time, and knows nothing of the faults.
    def sweep_scene(scene, fault, most_runs, **settings):
        layers = (os.environ | settings).get("VK_INSTANCE_LAYERS", "").split(os.pathsep)
        env = settings | {
            "VKERN_VULKAN_LIBRARY": build / "tests" / "faults" / "libfailing_vulkan.so",
            "VK_INSTANCE_LAYERS": os.pathsep.join(n for n in layers if n != VALIDATION_LAYER),
        }
        done = run("tests/faults/sweep", scene, fault, most_runs, cwd=tmp_path, env=env)
        return [int(count) for count in re.findall(r"\d+", done.stdout)]

    return sweep_scene


@pytest.mark.parametrize(
    "scene",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in MANY_PIPELINES)) for name in FAULTS],
)
def test_each_fault_in_turn(sweep, gpu, scene):
    if scene in TIMED and not gpu.is_software:
        pytest.skip("each run would wait for the GPU to warm up")
    most_runs = MOST_RUNS_IF_SLOW.get(scene, MOST_RUNS)
    if os.environ.get("VKERN_TEST_ALL"):
        most_runs = MOST_RUNS_IF_ALL
    elif "ASAN_OPTIONS" in os.environ:
        most_runs = min(most_runs, MOST_RUNS_IF_SANITIZED)
    for fault in FAULTS[scene]:
        _, runs, struck = sweep(scene, fault, most_runs)
        assert runs >= struck > 0, fault


@pytest.mark.parametrize("fault", COMPUTING)
@pytest.mark.parametrize(("scene", "most_runs"), [("mappings", 60), ("transfers", 8)])
def test_each_fault_of_staging(sweep, poorer, scene, most_runs, fault):
    _, runs, struck = sweep(scene, fault, most_runs, **poorer("bus"))
    assert runs >= struck > 0


def test_no_damage_to_the_pipeline_cache_reaches_the_driver(sweep):
    assert sweep("damage", "none", 2) == [0, 0, 0]


def test_eight_threads_get_the_results_of_one(run, gpu, tmp_path):
    if gpu.is_software and not os.environ.get("VKERN_TEST_ALL"):
        pytest.skip("slow on a CPU, where the target check_threads runs it")
    done = run("tests/faults/threads", env={"VKERN_DB": tmp_path / "profiles.db"})
    assert done.stdout.startswith("8 threads played")


def text_of(paths):
    return "".join(path.read_text() for path in paths)


def test_every_scene_is_played_and_they_reach_every_call_that_can_fail():
    scenes = text_of(HERE.glob("*_scenes.c"))
    assert set(re.findall(r'\{(?:\.name = )?"(\w+)", (?:\.play = )?play', scenes)) == {
        *FAULTS,
        "damage",
    }
    headers = text_of((ROOT / "lib" / "include" / "vkern").glob("*.h"))
    calls = set(re.findall(r"VKERN_API vkern_status\s+(\w+)", headers))
    assert len(calls) > 100
    assert calls <= set(re.findall(r"(vkern_\w+)\(", scenes + (HERE / "scene.c").read_text()))


def test_the_stand_in_has_every_vulkan_call_that_can_fail():
    used = set(re.findall(r"\bX\((\w+)\)", (ROOT / "lib" / "gpu" / "vk.h").read_text()))
    cannot_fail = r"Cmd|Destroy|Free|GetPhysicalDevice|GetBuffer|GetDeviceQueue"
    fallible = {name for name in used if not re.match(cannot_fail, name)}
    assert "QueueSubmit" in fallible
    assert fallible <= set(re.findall(r"ENTRY\((\w+)\)", (HERE / "failing_vulkan.c").read_text()))
