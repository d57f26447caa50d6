"""Installing with pip, and using what was installed from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from conftest import ROOT, SANITIZER

pytestmark = pytest.mark.slow


def output_of(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_the_checkout(repository):
    """With the changes that it has now, and without what git ignores."""
    output_of("git", "init", repository, cwd=ROOT)
    git = ["git", f"--git-dir={repository}/.git", "-c", "user.name=test", "-c", "user.email=none"]
    output_of(*git, "--work-tree=.", "add", "--all", cwd=ROOT)
    output_of(*git, "--work-tree=.", "commit", "--no-gpg-sign", "--message=Test", cwd=ROOT)


@pytest.fixture
def wheel(build, glslc, tmp_path):
    """pip makes one for `pip install .` and for a URL too, so one build stands for all three."""
    if not shutil.which("git") or not shutil.which(glslc) or "LD_PRELOAD" in SANITIZER:
        pytest.skip("needs git and the tools that made the build tree, and no sanitizer")
    commit_the_checkout(tmp_path / "repository")
    cache = (build / "CMakeCache.txt").read_text()
    tools = re.findall(r"^(GLSLC|VULKAN_INCLUDE_DIR|VKERN_SHADER_CACHE):\w+=(.*)", cache, re.M)
    settings = ["build-type=None", *(f"define.{name}={value}" for name, value in tools)]
    options = [f"--config-settings=cmake.{setting}" for setting in settings]
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", *options]
    output_of(*pip_wheel, f"git+file://{tmp_path}/repository", cwd=tmp_path)
    return next(tmp_path.glob("vkern-*-cp311-abi3-*.whl"))


def test_a_wheel_from_a_git_url_works_elsewhere_and_brings_the_commands(wheel, tmp_path):
    venv.create(tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    output_of(*pip, "install", "--no-compile", wheel, cwd=tmp_path)

    script = "import vkern as v; print(v.__version__, v.sum(v.arange(4.0) ** 2), v.__path__[0])"
    version, total, package = output_of(programs / "python", "-c", script, cwd="/").split()
    assert (version, total) == (wheel.name.split("-")[1], "14.0")
    assert package.startswith(str(tmp_path / "venv"))
    assert {"py.typed", "_core.pyi"} <= set(os.listdir(package))
    for binary in ("_core.abi3.so", "bin/vktune", "bin/vkbench"):
        assert "$ORIGIN" in output_of("objdump", "-p", binary, cwd=package)
    (licence,) = Path(package).parent.glob("vkern-*.dist-info/licenses/LICENSE")
    assert licence.read_text() == (ROOT / "LICENSE").read_text()
    assert "libcjson.so.1" in os.listdir(f"{package}/lib")

    work = ["--db", tmp_path / "profiles.db", "--problem", "map f32 4096 op=add"]
    output_of(programs / "vktune", *work, "--trials", "2", cwd="/")
    assert '"user"' in output_of(programs / "vkbench", *work, "--rows-only", "--json", "-", cwd="/")
