import sys
import textwrap
from pathlib import Path

import pytest

from conftest import SANITIZER


def pytest_configure(config):
    sys.path.insert(0, str(Path(config.getoption("--build-dir")).resolve() / "python"))


@pytest.fixture(scope="session")
def python(build, run):
    """Runs a script in a new interpreter, checks its exit status, and returns how it ended."""

    def run_script(source, status=0, **env):
        env = {**SANITIZER, "PYTHONPATH": build / "python", **env}
        script = textwrap.dedent(source)
        return run(sys.executable, "-X", "faulthandler", "-c", script, status=status, env=env)

    return run_script


# These two import the package late, since it is on the path only once pytest is configured.
@pytest.fixture(scope="module")
def handle():
    """The default device as a GPU of vkern.vulkpy."""
    import vkern.vulkpy

    return vkern.vulkpy.GPU(vkern.Device().index)


@pytest.fixture
def array(handle):
    import vkern.vulkpy

    return lambda data: vkern.vulkpy.Array(handle, data=data)
