"""Options, and the fixtures that keep every test away from the user's own files."""

import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import binding
import lacks
import presented
from kernels import Template
from variants import Forcer, covering_sample, listed

ROOT = Path(__file__).resolve().parents[1]
VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
OTHER_SETTINGS = (
    "VKERN_DB",
    "VKERN_INSPECT",
    "VKERN_LOG",
    "VKERN_RE",
    "OMPI_COMM_",
    "PMI_",
    "SLURM_",
)
# A sanitized library needs these in any Python that loads it. The fixture `environment` changes
# them later, for our own programs.
SANITIZER = {
    name: os.environ[name] for name in ("LD_PRELOAD", "ASAN_OPTIONS") if name in os.environ
}

hypothesis.settings.register_profile(
    "vkern",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("vkern")


def pytest_addoption(parser):
    parser.addoption("--build-dir", default=str(ROOT / "build"), help="a built tree to test")
    parser.addoption("--gpu", help="the device, as for vktune; default: the best")
    parser.addoption("--no-validation", action="store_true", help="run without Vulkan's layer")
    parser.addoption("--present", help="a poorer device: all, or traits with commas between")
    parser.addoption("--subgroup-size", type=int, choices=[2, 4, 8, 16], help="lavapipe's")
    parser.addoption("--record-bits", help="a file for the device's reproducible results")
    parser.addoption("--record-errors", help="a JSON file for the largest error of each function")
    parser.addoption(
        "--variants",
        type=int,
        default=0,
        help="random variants to run per problem, beyond those that cover each parameter's values",
    )


@pytest.fixture(scope="session")
def build(request):
    folder = Path(request.config.getoption("--build-dir")).resolve()
    if not (folder / "vktune").exists():
        pytest.exit(f"{folder} holds no build; run scripts/test", returncode=2)
    lacks.library = folder / "libvkern.so"
    return folder


@pytest.fixture(scope="session", autouse=True)
def environment(request, build, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Drivers' own shader caches stay where they are: without them the suite is much slower.
    os.environ["XDG_DATA_HOME"] = str(home)
    os.environ["VKERN_CACHE"] = "off"
    # Most tests must know which variant runs, so only those of shipped profiles turn them on.
    os.environ["VKERN_SHIPPED"] = "0"
    for name in list(os.environ):
        if name.startswith(OTHER_SETTINGS):
            del os.environ[name]
    if gpu := request.config.getoption("--gpu"):
        os.environ["VKERN_GPU"] = gpu
    if not request.config.getoption("--no-validation"):
        os.environ["VK_INSTANCE_LAYERS"] = VALIDATION_LAYER
    if traits := request.config.getoption("--present"):
        os.environ.update(presented.poorer(build, traits))
    if size := request.config.getoption("--subgroup-size"):
        os.environ.update(presented.with_subgroups_of(size))
    # A sanitizer is preloaded for Python's sake, which leaks by design. Our programs bring their
    # own, and must not leak.
    if "asan" in os.environ.get("LD_PRELOAD", ""):
        del os.environ["LD_PRELOAD"]
        os.environ["ASAN_OPTIONS"] = "detect_leaks=1:exitcode=99"
        os.environ["UBSAN_OPTIONS"] = "exitcode=99"


def assert_clean(text):
    for mark in ("Validation Error", "VUID-", "poor device refuses", "Sanitizer", "runtime error:"):
        assert mark not in text, text


@pytest.fixture(autouse=True)
def printed(capfd):
    """Returns what was written to standard error since the last call.

    The validation layer prints and changes no status, so every test ends by looking for that.
    """

    def read():
        ctypes.CDLL(None).fflush(None)
        out, err = capfd.readouterr()
        assert_clean(out + err)
        return err

    yield read
    read()


@pytest.fixture(scope="session")
def vk(build, environment):
    binding.load(build / "libvkern.so")
    return binding


@pytest.fixture(scope="session")
def gpu(vk):
    with vk.Device() as device:
        yield device


@pytest.fixture(scope="session")
def thinned(vk, gpu):
    """Keeps every nth of some cases on a software device, which is slow to compile each."""
    is_software = gpu.is_software and not os.environ.get("VKERN_TEST_ALL")
    return lambda cases, nth, start=0: (
        list(cases)[start % nth :: nth] if is_software else list(cases)
    )


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture(scope="session")
def run(build, environment):
    """Runs a built program, and checks its exit status. A None in `env` unsets a variable."""

    def run_program(program, *arguments, status=0, env=None, **options):
        merged = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
        done = subprocess.run(
            [build / program, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            env=merged,
            timeout=600,
            check=False,
            **options,
        )
        assert_clean(done.stdout + done.stderr)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_program


@pytest.fixture(scope="session")
def tuned_once(run, tmp_path_factory):
    """The bytes of a database that vktune made, with one winner."""
    path = tmp_path_factory.mktemp("tuned") / "profiles.db"
    run("vktune", "--db", path, "--problem", "map f32 4096 op=add", "--trials", 3)
    return path.read_bytes()


@pytest.fixture
def database(tuned_once, tmp_path):
    path = tmp_path / "profiles.db"
    path.write_bytes(tuned_once)
    return path


@pytest.fixture
def forcer(vk, database, printed, monkeypatch):
    monkeypatch.setenv("VKERN_LOG", "select")
    with vk.Device(database=database) as gpu:
        yield Forcer(vk, gpu, database, printed)


@pytest.fixture
def for_each_variant(run, forcer, request):
    """Checks variants among which each parameter has each value, or on a CPU some of those."""

    def check_all(problem, check, on_a_cpu=list):
        extra = request.config.getoption("--variants")
        chosen = covering_sample(listed(run, "valid", problem), extra, problem)
        chosen = on_a_cpu(chosen) if forcer.gpu.is_software and not extra else chosen
        assert len(chosen) > 1
        for variant in chosen:
            assert forcer.check(problem, variant, check)

    return check_all


@pytest.fixture
def template(build, tmp_path):
    return lambda name, /, **changes: Template(build, tmp_path, name, **changes)


@pytest.fixture
def faulty(build):
    """The environment for a program that is to meet these faults of c/faulty_vulkan.c."""

    def settings(**faults):
        if "PACE" in faults:
            presented.skip_under("timestamps")
        loader = {"VKERN_VULKAN_LIBRARY": str(build / "tests" / "c" / "libfaulty_vulkan.so")}
        chosen = {"VKERN_GPU": ""} if faults.get("GPUS") else {}
        return {**loader, **chosen, **{f"FAULTY_{name}": value for name, value in faults.items()}}

    return settings


@pytest.fixture
def poorer(build):
    """The environment for a program that is to find a device with these traits of layer/."""
    return functools.partial(presented.poorer, build)


@pytest.fixture
def glslc(build):
    cache = build / "CMakeCache.txt"
    found = cache.exists() and re.search(r"^GLSLC:\w+=(.*)", cache.read_text(), re.MULTILINE)
    if not found:
        pytest.skip("needs the glslc of a whole build tree")
    return found[1]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a test that is refused a type which its own name or parameters name."""
    with lacks.where_possible(item.name):
        return (yield)
    pytest.skip("the device lacks the type")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Starts each worker on its share of the tests of matrix units, which take lavapipe minutes.

    Left together at the end, they would fall to one worker while the others idle.
    """
    heavy = [item for item in items if item.get_closest_marker("matrix_units")]
    light = [item for item in items if not item.get_closest_marker("matrix_units")]
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    items.clear()
    for i in range(workers):
        items += (
            heavy[i::workers] + light[i * len(light) // workers : (i + 1) * len(light) // workers]
        )
