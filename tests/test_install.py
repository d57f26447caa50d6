"""Installing, and building a program against what was installed."""

import os
import re
import shutil
import subprocess

import pytest

from conftest import ROOT

EXAMPLE = ROOT / "examples" / "matmul.c"
EXPECTED = "the mean of a @ b is 63.863\n"


def output_of(*command, **env):
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **env}, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def plain_build(build):
    cache = build / "CMakeCache.txt"
    if not cache.exists() or re.search(r"VKERN_SANITIZE:STRING=\w", cache.read_text()):
        pytest.skip("needs a whole build tree without sanitizers")
    return build


@pytest.fixture(scope="module")
def prefix(plain_build, tmp_path_factory):
    """An installation that was moved afterwards, as packages are."""
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", plain_build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize(
    ("library", "flag"), [("libvkern.so", "--dynamic"), ("libvkern.a", "--extern-only")]
)
def test_exactly_the_declared_functions_are_exported(plain_build, library, flag):
    headers = "".join(path.read_text() for path in (ROOT / "lib/include/vkern").iterdir())
    declared = set(re.findall(r"^VKERN_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    symbols = output_of("nm", flag, "--defined-only", plain_build / library)
    assert set(re.findall(r"^\w+ \w (\S+)", symbols, re.MULTILINE)) == declared
    assert all(name.startswith("vkern_") for name in declared)


def test_the_library_links_only_sqlite_cjson_and_libc(plain_build):
    needed = re.findall(
        r"NEEDED +(\S+?)[.-]", output_of("objdump", "-p", plain_build / "libvkern.so")
    )
    assert set(needed) <= {"libsqlite3", "libcjson", "libc", "libm", "libdl", "libpthread", "ld"}


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(prefix, tmp_path, static):
    folder = next(prefix.rglob("vkern.pc")).parent
    query = ["pkg-config", "--cflags", "--libs", "vkern", *["--static"] * static]
    flags = output_of(*query, PKG_CONFIG_PATH=folder).split()
    flags = ["-l:libvkern.a" if static and flag == "-lvkern" else flag for flag in flags]
    output_of(
        "cc", "-std=c11", "-Wall", "-Wextra", "-Werror", EXAMPLE, *flags, "-o", tmp_path / "app"
    )
    searched = [str(folder.parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    env = {} if static else {"LD_LIBRARY_PATH": ":".join(searched)}
    assert output_of(tmp_path / "app", **env) == EXPECTED


@pytest.mark.parametrize("target", ["vkern::vkern", "vkern::vkern_static"])
def test_find_package(prefix, tmp_path, target):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nfind_package(vkern 0.1 REQUIRED)\n"
        f'add_executable(app "{EXAMPLE}")\ntarget_link_libraries(app {target})\n'
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    assert output_of(tmp_path / "build" / "app") == EXPECTED


@pytest.mark.slow
def test_a_users_kernel_is_embedded_and_rebuilt(prefix, glslc, tmp_path):
    source = shutil.copytree(ROOT / "examples" / "kernel", tmp_path / "my project")
    found = (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DGLSLC={glslc}")
    output_of("cmake", "-S", source, "-B", tmp_path / "build", *found)
    output_of("cmake", "--build", tmp_path / "build")
    assert output_of(tmp_path / "build" / "blur").endswith(" 0.50\n")
    shader = source / "blur.comp"
    shader.write_text(shader.read_text().replace("push.gain *", "4 * push.gain *"))
    output_of("cmake", "--build", tmp_path / "build")
    shutil.rmtree(source)
    assert output_of(tmp_path / "build" / "blur").endswith(" 2.00\n")


def test_the_commands_are_installed(prefix):
    assert output_of(prefix / "bin" / "vktune", "--version").startswith("vktune ")
    assert output_of(prefix / "bin" / "vkbench", "--version").startswith("vkbench ")
