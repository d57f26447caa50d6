"""What must hold on every system: here, and under Wine if scripts/cross-windows --run asks."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from conftest import ROOT

FOREIGN = "żółć 世界 🙂"
CASES = re.findall(r"CASE\((\w+)\)", (ROOT / "tests/os/os_calls.c").read_text())
WINDOWS_BUILD = os.environ.get("VKERN_WINDOWS_BUILD")
PROBLEM = ["--problem", "map f32 4096 op=add"]


class Linux:
    def __init__(self, build):
        self.build = build
        self.env = {}

    def command(self, program):
        return [self.build / program]

    def path(self, path):
        return str(path)

    def data_folder(self):
        return Path(os.environ["XDG_DATA_HOME"])

    def run(self, program, *arguments, status=0, env=None, **options):
        """Returns the standard output, with the ends of its lines as they were written."""
        done = subprocess.run(
            [*self.command(program), *arguments],
            capture_output=True,
            env={**os.environ, **self.env, **(env or {})},
            timeout=120,
            check=False,
            **options,
        )
        assert done.returncode == status, done.stderr.decode()
        return (done.stderr if status else done.stdout).decode()


class Wine(Linux):
    def __init__(self, build):
        super().__init__(build)
        self.env = {
            "WINEPREFIX": str(build / "wine"),
            "WINEPATH": self.path(build),
            "WINEDEBUG": "-all",
            "LC_ALL": "C.UTF-8",
        }

    def command(self, program):
        return ["wine", self.build / f"{program}.exe"]

    def path(self, path):
        return "Z:" + str(path).replace("/", "\\")

    def data_folder(self):
        """Wine sets LOCALAPPDATA itself."""
        return next(self.build.glob("wine/drive_c/users/*/AppData/Local"))


@pytest.fixture(scope="module", params=["linux", "wine"] if WINDOWS_BUILD else ["linux"])
def system(request, build):
    return Wine(Path(WINDOWS_BUILD)) if request.param == "wine" else Linux(build)


@pytest.mark.parametrize("case", CASES)
def test_call(system, tmp_path, case):
    env = {"OS_CALLS_FOREIGN": FOREIGN}
    assert system.run("tests/os/os_calls", case, cwd=tmp_path, env=env) == f"passed {case}\n"
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize("program", ["example_matmul", "tests/os/static_matmul"])
def test_a_program_runs_with_each_library(system, tmp_path, program):
    env = {
        "VKERN_CACHE": system.path(tmp_path / FOREIGN),
        "VKERN_RECORD": system.path(tmp_path / f"{FOREIGN}.txt"),
    }
    assert system.run(program, env=env).strip() == "the mean of a @ b is 63.863"
    assert "\nmatmul f32 " in "\n" + (tmp_path / f"{FOREIGN}.txt").read_text()
    assert list((tmp_path / FOREIGN).glob("*.bin"))


def test_the_commands_take_any_path(system, tmp_path):
    first, second = (system.path(tmp_path / FOREIGN / name) for name in ("é.db", "ü.db"))
    system.run("vktune", "--db", first, *PROBLEM, "--trials", "2")
    exported = system.run("vktune", "--db", first, "export")
    assert "\r" not in exported
    system.run("vktune", "--db", second, "import", "-", input=exported.encode())
    bench = ["--db", second, *PROBLEM, "--rows-only", "--save"]
    system.run("vkbench", *bench, "--json", f"{FOREIGN}.json", cwd=tmp_path)
    assert json.loads((tmp_path / f"{FOREIGN}.json").read_text())["results"][0]["source"] == "user"
    assert sorted(os.listdir(tmp_path / FOREIGN)) == ["runs.db", "é.db", "ü.db"]
    assert FOREIGN in system.run("vktune", "--workload", FOREIGN + "!", status=1)


def test_profiles_go_to_the_systems_own_folder(system):
    database = system.data_folder() / "vkern" / "profiles.db"
    database.unlink(missing_ok=True)
    system.run("vktune", *PROBLEM, "--trials", "1")
    assert database.is_file()
    database.unlink()  # Other tests share the folder.


def test_a_missing_loader_is_named(system, tmp_path):
    env = {"VKERN_VULKAN_LIBRARY": system.path(tmp_path / FOREIGN)}
    message = system.run("vktune", "--list", status=1, env=env)
    assert "cannot open the Vulkan loader" in message
    assert FOREIGN in message
