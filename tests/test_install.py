"""Installing, and building a program against what was installed."""

import os
import re
import shutil
import subprocess

import pytest

from conftest import ROOT

EXAMPLE = ROOT / "examples" / "matmul.c"
EXPECTED = "the mean of a @ b is 63.863\n"
HEADERS = sorted((ROOT / "lib/include/vkern").iterdir())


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
def settings(plain_build):
    text = (plain_build / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^(\w+):\w+=(.*)", text, re.MULTILINE))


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
    headers = "".join(path.read_text() for path in HEADERS)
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


def test_the_commands_and_the_licence_are_installed(prefix):
    assert output_of(prefix / "bin" / "vktune", "--version").startswith("vktune ")
    assert output_of(prefix / "bin" / "vkbench", "--version").startswith("vkbench ")
    assert (prefix / "share/doc/vkern/copyright").read_text() == (ROOT / "LICENSE").read_text()


@pytest.mark.parametrize(
    ("compiler", "standard"), [("cc", "c11"), ("c++", "c++11"), ("c++", "c++20")]
)
def test_each_header_compiles_alone_with_its_initializers(
    prefix, settings, tmp_path, compiler, standard
):
    uses = 0
    for header in HEADERS:
        lines = [f"#include <vkern/{header.name}>"] * 2
        pattern = r"#define (VKERN_\w+_INIT)\b[\s\\]*\{\s*sizeof\((\w+)\)"
        found = re.findall(pattern, header.read_text())
        assert len(found) == len(re.findall(r"#define \w+_INIT\b", header.read_text()))
        lines += [f"{struct} a_{struct} = {macro};" for macro, struct in found]
        uses += len(found)
        (tmp_path / f"{header.stem}.c").write_text("\n".join(lines) + "\n")
    assert uses > 20
    output_of(
        *(compiler, "-x", standard[:-2], f"-std={standard}", "-fsyntax-only"),
        *("-Wall", "-Wextra", "-pedantic", "-Wundef", "-Werror"),
        *(f"-I{prefix}/include", "-idirafter", settings["VULKAN_INCLUDE_DIR"]),
        *tmp_path.glob("*.c"),
    )


def test_only_vulkan_h_needs_vulkans_headers(prefix):
    read = output_of("cc", "-M", f"-I{prefix}/include", prefix / "include/vkern/vkern.h")
    assert {header.name for header in HEADERS if f"/{header.name}" not in read} == {"vulkan.h"}
    assert "vulkan" not in read.replace(str(prefix), "")


PARENT = """\
cmake_minimum_required(VERSION 3.20)
project(parent CXX)
add_compile_options(-ffast-math -flto)
add_subdirectory("{root}" vkern)
foreach(library vkern vkern_static)
  add_executable(with_${{library}} main.cpp)
  target_link_libraries(with_${{library}} vkern::${{library}})
endforeach()
vkern_add_kernel(with_vkern "{root}/examples/kernel/blur.json")
get_directory_property(targets DIRECTORY "{root}" BUILDSYSTEM_TARGETS)
file(WRITE ${{PROJECT_BINARY_DIR}}/targets "${{targets}}")
"""
PARENTS_PROGRAM = """\
#include <stdio.h>
#include <vkern/vkern.h>
/* The library has functions of these names, and keeps them to itself. */
extern "C" int os_now() { return 0; }
extern "C" int text_format() { return 0; }
int main() {
    vkern_device *gpu = nullptr;
    vkern_array *a = nullptr, *sum = nullptr;
    float numbers[] = {1, 2, 4}, total = 0;
    const size_t count = 3;
    if (vkern_device_open(nullptr, &gpu) ||
        vkern_array_from_host(gpu, VKERN_F32, 1, &count, numbers, &a) ||
        vkern_reduce(a, VKERN_SUM, nullptr, &sum) || vkern_array_read(sum, &total, sizeof total))
        return puts(vkern_last_error()), 1;
    printf("%g", total);
    vkern_array_release(sum);
    vkern_array_release(a);
    vkern_device_close(gpu);
}
"""


@pytest.mark.slow
def test_add_subdirectory_works_and_leaves_the_parent_alone(settings, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PARENT.format(root=ROOT))
    (tmp_path / "main.cpp").write_text(PARENTS_PROGRAM)
    made = tmp_path / "build"
    tools = [f"-D{x}={settings[x]}" for x in ("GLSLC", "VULKAN_INCLUDE_DIR", "VKERN_SHADER_CACHE")]
    output_of("cmake", "-S", tmp_path, "-B", made, "-G", "Unix Makefiles", *tools)
    output_of("cmake", "--build", made, "--parallel", "2")
    assert output_of(made / "with_vkern") == output_of(made / "with_vkern_static") == "7"
    work = ["--db", tmp_path / "profiles.db", "--problem", "map f32 4096 op=add"]
    output_of(made / "vkern/vktune", *work, "--trials", "2")
    assert '"user"' in output_of(made / "vkern/vkbench", *work, "--rows-only", "--json", "-")

    flags = (made / "CMakeFiles/with_vkern_static.dir/flags.make").read_text()
    assert set(re.findall(r" (-\S+)", flags)) == {"-ffast-math", "-flto", f"-I{ROOT}/lib/include"}
    targets = {"vkern", "vkern_static", "vkern_objects", "vkern_cli", "vktune", "vkbench"}
    assert set((made / "targets").read_text().split(";")) == targets
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (made / "CMakeCache.txt").read_text()
    assert not [*made.glob("compile_commands.json"), *made.glob("CPack*")]
    output_of("cmake", "--install", made, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


@pytest.mark.slow
def test_the_deb_holds_a_working_library_and_says_what_it_needs(plain_build, tmp_path):
    if not shutil.which("dpkg-shlibdeps") or not shutil.which("file"):
        pytest.skip("needs Debian's dpkg-dev and file")
    output_of("cpack", "--config", plain_build / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("vkern_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends").split(",")
    needed = {"libc6", "libcjson1", "libsqlite3-0", "libvulkan1"}
    assert {each.split()[0] for each in depends} == needed
    output_of("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    assert (tmp_path / "root/DEBIAN/triggers").read_text() == "activate-noawait ldconfig\n"
    usr = tmp_path / "root/usr"
    test_the_commands_and_the_licence_are_installed(usr)
    test_pkg_config(usr, tmp_path, static=False)
    test_pkg_config(usr, tmp_path, static=True)
