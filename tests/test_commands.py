"""What vktune and vkbench share: options, problems and workload files."""

import pytest

from conftest import ROOT

TIMES = "\N{MULTIPLICATION SIGN}"

both = pytest.mark.parametrize("command", ["vktune", "vkbench"])


@both
def test_help_and_version_need_no_device(vk, run, command):
    env = {"VKERN_VULKAN_LIBRARY": "libmissing.so"}
    assert (
        run(command, "--version", env=env).stdout
        == f"{command} {vk.lib.vkern_version().decode()}\n"
    )
    text = run(command, "--help", env=env).stdout
    assert run(command, "-h", env=env).stdout == text
    for option in ("--gpu", "--list", "--db", "--kernel", "--problem", "--workload"):
        assert option in text


@both
def test_list(run, gpu, command):
    text, info = run(command, "--list").stdout, gpu.info()
    assert f"{info.index}: {info.name.decode()} (default)" in text
    assert info.uuid.decode() in text
    assert "matrix units: " in text


def test_list_says_what_the_build_lacks_and_names_the_cure(run, build):
    left_out = b"SPV_KHR_cooperative_matrix" not in (build / "vktune").read_bytes()
    text = run("vktune", "--list").stdout
    assert ("leaves out the kernels for matrix units" in text) == left_out
    if left_out:
        assert "conda-forge's shaderc" in text
        assert "matrix units: f16" not in text


@both
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frobnicate"], 'unknown option "--frobnicate"'),
        (["matmul"], 'unknown argument "matmul"'),
        (["--db"], "--db needs a value"),
        (["--db", "--list"], "--db needs a value"),
        (["--db="], "--db needs a value"),
        (["--list=3"], "--list takes no value"),
        (["--list", "-x"], 'unknown option "-x"'),
        (["--d"], 'unknown option "--d"'),
        (["--", "--list"], 'unknown argument "--list"'),
        (["--kernel", "matmul,fourier"], "the kernels are matmul, reduce, random, map"),
        (["--kernel", "map", "--problem", "matmul f32 8x8x8"], "none of the problems"),
        (["--workload", "/dev/null"], "holds no problem"),
    ],
)
def test_wrong_usage(run, command, arguments, cause):
    done = run(command, *arguments, status=2)
    assert cause in done.stderr
    assert not done.stdout


@both
def test_an_unknown_gpu_lists_the_known_ones(run, gpu, command):
    assert gpu.info().name.decode() in run(command, "--gpu", "Voodoo", status=1).stderr


def test_every_spelling_of_gpu(run, gpu):
    index = gpu.info().index
    listings = {
        run("vkbench", *spelling, "--dry-run").stdout
        for spelling in (["--gpu"], ["--gpu", index], [f"--gpu={index}"], [])
    }
    assert len(listings) == 1
    families = {line.split()[0] for line in listings.pop().splitlines()}
    assert families == {"map", "reduce", "random", "matmul", "scan", "sort", "index", "fft"}
    on_all = run("vkbench", "--gpu", "all", "--dry-run", "--kernel", "reduce,MAP").stdout
    assert {line.split()[0] for line in on_all.splitlines()} == {"map", "reduce"}


def test_a_software_device_is_called_one(vk, run, gpu):
    said = "is a software device" in run("vkbench", "--dry-run").stderr
    assert said == (gpu.info().kind == vk.SOFTWARE)


@pytest.mark.parametrize(
    ("typed", "printed_form"),
    [
        ("  MATMUL F32\t8X9X10  batch=1 trans=NN ", "matmul f32 8x9x10"),
        (f"Matmul F32 8{TIMES}9 {TIMES} 10", "matmul f32 8x9x10"),
        ("matmul\xa0f32 8 * 9*10 batch = 2 X 3 trans =NT", "matmul f32 8x9x10 trans=nt batch=6"),
        ("reduce f32 4 x5x 6 axis= 0 , 2 op=max", "reduce f32 4x5x6 op=max axis=0,2"),
        ("map f32 9 op = add( add(b, a) , s0 ) align=4", "map f32 9 op=add(add(b,a),s0) align=4"),
        ("random u32 8 dist=bits gen= xoshiro128pp", "random u32 8 gen=xoshiro128pp dist=bits"),
        ("matmul f32 8x9x10 batch=3 trans=tn", "matmul f32 8x9x10 trans=tn batch=3"),
        ("matmul f32 2x3x4 strides=9,4/9,3/9,3 align=16", "matmul f32 2x3x4"),
        ("matmul f16 2x3x4 batch=5x6 out=f16 align=2,2,2", "matmul f16 2x3x4 batch=30 align=2"),
        ("matmul f32 2x3x4 batch=5 strides=8,4/0,3/6,3", "matmul f32 10x3x4"),
        (
            "matmul bf16 2x3x4 align=2,16,4 activation=GELU bias_type=f32 bias=m out=f32",
            "matmul bf16 2x3x4 out=f32 bias=m bias_type=f32 activation=gelu align=2,16,4",
        ),
        ("reduce f32 4x5x6 axis=1,0 op=max", "reduce f32 20x6 op=max axis=0"),
        ("reduce f32 4x1x6 op=sum axis=0,2", "reduce f32 24 op=sum"),
        ("reduce f32 4x5x6 op=mean axis=0,2", "reduce f32 4x5x6 op=mean axis=0,2"),
        ("random f32 10x10 dist=normal", "random f32 100 gen=philox dist=normal"),
        ("map f32 10x10 op=add(a,b)", "map f32 100 op=add"),
        ("map f32 4x5 op=copy strides=1,4/1,4", "map f32 20 op=copy"),
        ("map f32 4x5 op=add(add(b,a),s0) align=4", "map f32 20 op=add(add(b,a),s0) align=4"),
    ],
)
def test_a_problem_has_one_printed_form(run, typed, printed_form):
    listing = run("vkbench", "--dry-run", "--problem", typed, "--problem", printed_form).stdout
    assert listing == printed_form + "\n"


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("matmul", "KERNEL TYPE SHAPE"),
        ("matmul f8 1x1x1", 'unknown type "f8"'),
        ("matmul i64 1x1x1", "bool or an integer of up to 32 bits"),
        ("matmul i8 1x1x1 bias=n", "a product in i8 takes no accumulate, bias"),
        ("matmul f16 1x1x1 precision=split", "split precision is for f32"),
        ("matmul f32 1x1x1 out=f16", "out has type f16, and must have type f32"),
        ("matmul f16 1x1x1 bias_type=f32", "needs bias=n or bias=m"),
        ("matmul f16 1x1x1 out=f32 align=2", "less than the size of an element"),
        ("matmul f16 1x1x1 align=2,4", "one for each of a, b and c"),
        ("matmul f16 1x1x1 batch=2x3x4", "two joined by x"),
        ("matmul f16 1x1x1 batch=2x3 strides=1,1/1,1/1,1", "OUTER,INNER,ROW"),
        ("matmul f16 1x1x1 batch=2147483647x2147483647", "4 GiB"),
        ("matmul f16 65536x32768x1", "4 GiB"),
        ("matmul f32 4x4x4 batch=1073741824x1073741824 strides=0,0,4/0,0,4/0,0,4", "8 GiB"),
        ("reduce f32 8 op=sum align=2", "less than the size of an element"),
        ("matmul f32 8x8", "MxNxK"),
        ("matmul f32 8 8 8", "key=value"),
        ("map f32 1,000 op=add", "lengths joined by x"),
        ("map f32 8**2 op=add", "lengths joined by x"),
        ("matmul f32 8x8x", "lengths joined by x"),
        ("matmul f32 8x0x8", "at least 1"),
        ("matmul f32 8x8x99999999999999999999", "overflow"),
        ("matmul f32 9223372036854775807x2x2 strides=0,1/0,1/0,1", "8 GiB"),
        ("matmul f32 8x8x8 trans=xy", "expected one of nn, nt, tn, tt"),
        ("matmul f32 8x8x8 batch=0", "from 1 to"),
        ("matmul f32 8x8x8 batch=2 batch=2", "given twice"),
        ("matmul f32 8x8x8 axis=0", 'unknown key "axis"; matmul takes trans'),
        ("matmul f32 8x8x8 strides=0,8/0,8/0,4", "overlap"),
        ("reduce f32 8x8 op=sum axis=2", "out of range"),
        ("reduce f32 1x1x1x1x1x1x1x1x1 op=sum", "more than 8 axes"),
        ("reduce f32 4294967296x4294967296 op=sum", "8 GiB"),
        ("random f32 8 dist=bits", "must be u32 or i32"),
        ("random f32 8 lanes=4", "only xoshiro128pp"),
        ("map f32 8", "needs op="),
        ("map f32 8 op=add(a,c)", "b is never used"),
        ("map f32 8 op=" + "add(" * 100, "deeper than 64"),
        ("map f32 8 op=copy strides=1", "2 lists of 1"),
        ("map f32 8 op=copy strides=2147483647/1", "8 GiB"),
        ("map f32 8 copy", "key=value"),
        ("map f32 8 op=copy N=1..4", "needs an N"),
        ("matmul f32 NxNx8", "needs its sizes"),
        ("map f32 N op=copy N=4..1", "smaller end first"),
        ("map f32 N op=copy N=1..9x1", "N takes sizes"),
        ("map f32 N op=copy N=1,", "N takes sizes"),
        ("map f32 N op=copy N=1..999999999+1", "2048 sizes"),
        ("matmul f32 BxBxN N=2", "only one B"),
        ("matmul f32 NxN N=2", "matmul f32 2x2: "),
        ("map " * 999, "at most 1535 characters"),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_problem_is_explained(run, problem, cause):
    assert cause in run("vkbench", "--problem", problem, status=2).stderr


@pytest.mark.parametrize(
    ("sweep", "problems"),
    [
        ("matmul f32 NxNx7 N=2..9", [f"matmul f32 {n}x{n}x7" for n in (2, 4, 8)]),
        (
            "MAP f32 n n = 9, 1..9*3, 5..9+2 op=copy",
            [f"map f32 {n} op=copy" for n in (9, 1, 3, 5, 7)],
        ),
        ("fft c64 BxNx4 ndim=2 N=1000", ["fft c64 8388x1000x4 ndim=2"]),
        ("matmul f16 8x8x8 batch=N bias=n N=3", ["matmul f16 8x8x8 batch=3 bias=n"]),
    ],
)
def test_a_sweep_stands_for_its_problems(run, sweep, problems):
    assert run("vkbench", "--dry-run", "--problem", sweep).stdout.splitlines() == problems


def test_workload_files(run, tmp_path):
    path = tmp_path / "work.txt"
    path.write_bytes(b"\xef\xbb\xbf# title\r\n\r\nmap f32 8 op=add # why\r\n \t\nmatmul f32 1x2x3")
    listing = run("vkbench", "--dry-run", "--workload", path).stdout
    assert listing == "map f32 8 op=add\nmatmul f32 1x2x3\n"
    path.write_bytes(b"# title\r\n\r\nmap f32 8 op=%s\r\n")
    assert f"{path}, line 3: op=%s: expected" in run("vktune", "--workload", path, status=2).stderr
    for encoding in ("utf-16-le", "utf-16-be"):
        path.write_bytes(f"\ufeff# \U0001f600\r\nmap f32 2{TIMES}4 op=add".encode(encoding))
        assert run("vkbench", "--dry-run", "--workload", path).stdout == "map f32 8 op=add\n"
    path.write_bytes(f"map f32 2 {TIMES} 4 op=add\r\xa0\rmap f32 8 op=fill".encode("cp1252"))
    assert run("vkbench", "--dry-run", "--workload", path).stdout.count("f32 8 ") == 2
    path.write_bytes("map f32 8 op=add".encode("utf-16-le"))
    assert "UTF-8" in run("vktune", "--workload", path, status=2).stderr
    assert "limit of 16.00 MiB" in run("vktune", "--workload", "/dev/zero", status=2).stderr
    assert "cannot read" in run("vktune", "--workload", tmp_path / "none", status=1).stderr


@pytest.mark.parametrize(
    "path", sorted((ROOT / "bench" / "workloads").iterdir()), ids=lambda p: p.name
)
def test_the_shipped_workloads_are_in_printed_form(run, path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    listed = run("vkbench", "--dry-run", "--workload", path).stdout.splitlines()
    assert listed == lines or (path.stem == "sweeps" and len(listed) > len(lines))
