"""Users' kernels: running them, tuning them, and refusing bad descriptions."""

import ctypes as c
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import ROOT
from kernels import FOLDER, Template, axpy_parameters
from support import EPSILON, Placed, placements, reals, refused, sql

BLUR = ROOT / "examples" / "kernel" / "blur.json"


@pytest.fixture(scope="module")
def axpy(vk, build, tmp_path_factory):
    return Template(build, tmp_path_factory.mktemp("kernel"), "axpy").loaded(vk)


@pytest.fixture(scope="module")
def pick(vk, build, tmp_path_factory):
    return Template(build, tmp_path_factory.mktemp("kernel"), "pick").loaded(vk)


@given(n=st.integers(0, 700), x_place=placements(1), y_place=placements(1))
def test_in_place_on_any_views(gpu, axpy, n, x_place, y_place):
    x, y = reals(np.random.default_rng(n), (2, n))
    into = Placed(gpu, (n,), **y_place)
    axpy.run(gpu, [Placed(gpu, (n,), **x_place).holding(x)], [-1.5], [into.holding(y)])
    np.testing.assert_allclose(into.result(), -1.5 * np.float64(x) + y, atol=3 * EPSILON)


def test_kernels_that_make_way_for_new_ones_come_back(vk, template):
    made = template("axpy")
    text, spirv = made.path.read_text(), made.spirv.read_bytes()
    with vk.Device() as gpu:
        x, y, nothing = gpu.array([1, 2]), gpu.array([0, 0]), gpu.empty(0)
        for spaces in [*range(1400), 0]:
            arrays = (x, y) if spaces % 100 == 0 else (nothing, nothing)
            vk.Kernel(text + " " * spaces, spirv).run(gpu, arrays[:1], [1], arrays[1:])
        assert y.read().tolist() == [15, 30]


def test_it_runs_in_order_with_other_calls_and_may_overlap_its_input(vk, gpu, axpy):
    both = gpu.array(np.arange(5001, dtype=np.float32))
    expected = np.arange(5001.0)
    for _ in range(3):
        vk.add(both, both, out=both)
        axpy.run(gpu, [both.slice(0, 1, 5000)], [2], [both.slice(0, 0, 5000)])
        expected *= 2
        expected[:-1] += 2 * expected[1:]
    assert np.array_equal(both.read(), expected)


def test_a_gradient_through_a_buffer_that_it_reads_and_writes_is_refused(vk, gpu, axpy):
    source, x, tape = gpu.array([1, 2, 3]), gpu.array([4, 5, 6]), c.c_void_p()
    vk.call("tape_begin", c.byref(tape))
    try:
        vk.call("tape_watch", tape, source)
        y = vk.add(source, source)
        axpy.run(gpu, [x], [1], [y])
        assert y.read().tolist() == [6, 9, 12]
        sources, found = (c.c_void_p * 1)(source._as_parameter_), c.c_void_p()
        with refused("ARGUMENT", "through vkern_kernel_run, which has no derivative"):
            vk.call("tape_gradients", tape, y, None, sources, c.c_size_t(1), c.byref(found))
    finally:
        vk.lib.vkern_tape_release(tape)


def test_several_outputs_new_or_given(gpu, pick, rng):
    table, chosen = reals(rng, (9, 37)) + 2, rng.integers(0, 9, 13).astype(np.int32)
    inputs = [gpu.array(table), gpu.array(chosen)]
    placed = Placed(gpu, (13, 37), order=[1, 0], pad=1), Placed(gpu, (13,), np.int32, offset=1)
    new = [array.read() for array in pick.run(gpu, inputs, [-5], [None, None])]
    pick.run(gpu, inputs, [-5], [each.view for each in placed])
    for logarithms, shifted in (new, [each.result() for each in placed]):
        np.testing.assert_allclose(logarithms, np.log(np.float64(table[chosen])), atol=1e-6)
        assert np.array_equal(shifted, chosen - 5)


def test_a_refused_call_names_the_cause_and_changes_nothing(vk, gpu, axpy, pick):
    x, y = gpu.array([1, 2, 3]), gpu.array([4, 5, 6])
    rows = gpu.array(np.zeros(2, np.int32))
    for status, message, arguments in [
        ("ARGUMENT", "input_count is 2, and the description has 1", ([x, x], [1], [y])),
        ("ARGUMENT", "scalar_count is 0", ([x], [], [y])),
        ("ARGUMENT", "y is NULL, and the kernel reads it", ([x], [1], [None])),
        ("SHAPE", r"y has shape \(3,?\), and must have shape \(4", ([gpu.empty(4)], [1], [y])),
        ("SHAPE", "must have 1 axis", ([gpu.empty((3, 1))], [1], [y])),
        ("DTYPE", "x has type i32", ([gpu.empty(3, np.int32)], [1], [y])),
    ]:
        with refused(status, message):
            axpy.run(gpu, *arguments)
    with refused("ARGUMENT", "shift: i32 cannot hold the value 0.5"):
        pick.run(gpu, [gpu.empty((2, 2)), rows], [0.5], [None, None])
    with refused("ARGUMENT", 'width=16: it breaks the constraint "columns <= 1000"'):
        pick.run(gpu, [gpu.empty((2, 1001)), rows], [0], [None, None])
    with refused("ARGUMENT", "not SPIR-V"):
        vk.Kernel(axpy.description.decode(), bytes(400)).run(gpu, [x], [1], [y])
    assert y.read().tolist() == [4, 5, 6]


def test_record_tune_and_run_with_the_winner(vk, run, template, tmp_path, printed, monkeypatch):
    monkeypatch.setenv("VKERN_LOG", "select")
    monkeypatch.setenv("VKERN_RECORD", str(tmp_path / "app.txt"))
    own, path = template("axpy"), tmp_path / "p.db"

    def selected(n):
        with vk.Device(database=path) as gpu:
            y = gpu.empty(n).fill(1)
            assert (own.loaded(vk).run(gpu, [y], [2], [y])[0].read() == 3).all()
        return printed()

    assert "user.axpy f32 3000 -> workgroup=64 flaw=0 (fallback" in selected(3000)
    named = ("--db", path, "--workload", tmp_path / "app.txt", "--trials", 3)
    assert "lines passed over: 1" in run("vktune", *named).stderr
    run("vktune", *named, *own.options)
    ((winner,),) = sql(path, "SELECT config FROM winners WHERE problem = 'user.axpy f32 3000'")
    words = f"workgroup={json.loads(winner)['workgroup']} flaw=0"
    log = selected(3001)
    assert f"{words} (user: tuned at user.axpy f32 3000)" in log
    assert "stale" not in log
    own = template("axpy", reference="y[j] = a * x[j] + y[j]")
    assert "workgroup=64 flaw=0 (fallback" in selected(3000)
    run("vktune", "check", "--db", path, *own.options)
    assert f"{words} (user: tuned at user.axpy f32 3000)" in selected(3000)


def test_two_shaders_of_one_name_each_keep_their_own_winner(run, template, tmp_path):
    path = tmp_path / "p.db"

    def options_with(default):
        return ("--db", path, *template("axpy", **changes[default]).options)

    changes = {
        default: {"parameters": axpy_parameters([default, 16]), "constraints": f"n < {default}e6"}
        for default in (64, 32)
    }
    for default in changes:
        run("vktune", *options_with(default), "--trials=1")
    for default in changes:
        done = run("vkbench", *options_with(default), "--rows-only", "--json=-")
        (row,) = json.loads(done.stdout)["results"]
        assert (row["source"], row["config"]["workgroup"]) == ("user", default)


def test_the_fallback_runs_if_the_winner_does_not_compile(run, template, faulty, tmp_path):
    path, env = tmp_path / "p.db", {"VKERN_DB": tmp_path / "p.db", "VKERN_LOG": "select"}
    run("tests/c/tune_here", env=env)
    sql(path, """UPDATE winners SET config = '{"workgroup":16,"flaw":0}'""")
    env |= faulty(REFUSAL="16,0")
    assert "(fallback: the winner does not compile" in run("tests/c/tune_here", env=env).stderr
    options = template("axpy").options
    assert run("vkbench", *options, "--rows-only", env=env).stdout.rstrip().endswith("fallback")
    run("vkbench", "accuracy", *options, "--problem=user.axpy f32 4096", env=env)


def test_wrong_variants_are_rejected_and_spoil_no_other(run, template, tmp_path):
    flawed = template("axpy", parameters=axpy_parameters([64, 32], flaws=[0, 1, 2, 4]))
    done = run("vktune", "--db", tmp_path / "p.db", *flawed.options)
    for config, verdict in sql(tmp_path / "p.db", "SELECT config, verdict FROM measurements"):
        assert verdict == ("wrong" if json.loads(config)["flaw"] else "right")
    assert re.search(r"8/8 +6 +workgroup=\d+ flaw=0", done.stdout)
    assert "flaw=1: it differs from the float64 reference" in done.stderr
    assert "flaw=2: it writes outside its output" in done.stderr


@pytest.mark.slow
def test_where_two_variants_differ_the_reference_decides(run, template, tmp_path):
    # The default's one wrong element is not among those that the host samples.
    own = template("axpy", parameters=axpy_parameters([64, 32], flaws=[5, 0]), problems=10**6)
    done = run("vktune", "--db", tmp_path / "p.db", *own.options)
    assert "workgroup=64 flaw=5: another variant shows" in done.stderr
    rows = sql(tmp_path / "p.db", "SELECT config, verdict FROM measurements")
    assert sorted((json.loads(config)["flaw"], verdict) for config, verdict in rows) == [
        *[(0, "right")] * 2,
        *[(5, "wrong")] * 2,
    ]


@pytest.mark.slow
def test_a_variant_that_was_wrong_anywhere_neither_serves_nor_wins(run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters(flaws=[0, 5]))
    small, large = ("--problem=user.axpy f32 4096", "--problem=user.axpy f32 300000")
    path, other = tmp_path / "p.db", tmp_path / "other.db"

    def selected_flaw():
        done = run("vkbench", "--db", path, *own.options, small, "--rows-only", "--json=-")
        return json.loads(done.stdout)["results"][0]["config"]["flaw"]

    run("vktune", "--db", path, *own.options, small)
    flawed = '{"workgroup":64,"flaw":5}'
    sql(path, "UPDATE winners SET config = ?", flawed)
    assert selected_flaw() == 5
    run("vktune", "--db", other, *own.options, large)
    run("vktune", "merge", "--db", path, other)
    assert selected_flaw() == 0
    assert re.search(r"2/2 +1 ", run("vktune", "--db", path, *own.options, small).stdout)
    assert (flawed,) not in sql(path, "SELECT config FROM winners")


def test_a_distant_winner_stands_in_for_a_default_that_was_wrong(vk, run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters(flaws=[1, 0]))
    run("vktune", "--db", tmp_path / "p.db", *own.options)
    with vk.Device(database=tmp_path / "p.db") as gpu:
        y = gpu.empty(5).fill(1)
        assert own.loaded(vk).run(gpu, [y], [2], [y])[0].read().tolist() == [3] * 5


def test_a_default_that_was_wrong_and_has_no_stand_in_is_refused(vk, run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters(flaws=[1]))
    run("vktune", "--db", tmp_path / "p.db", *own.options, status=1)
    with vk.Device(database=tmp_path / "p.db") as gpu:
        x, y = gpu.empty(4096).fill(1), gpu.empty(4096).fill(1)
        with refused("DEVICE", "flaw=1 gives wrong results for user.axpy f32 4096"):
            own.loaded(vk).run(gpu, [x], [2], [y])
        assert (y.read() == 1).all()


def test_a_winner_with_many_parameters_is_printed_whole(run, template, tmp_path):
    names = [f"long_parameter_number_{i:02}" for i in range(22)]
    more = [{"name": name, "values": [1000], "default": 1000} for name in names]
    own = template("axpy", parameters=axpy_parameters() + more)
    whole = "workgroup=64 flaw=0 " + " ".join(f"{name}=1000" for name in names)
    assert whole in run("vktune", "--db", tmp_path / "p.db", *own.options).stdout


def test_a_winner_that_a_later_problem_shows_wrong_is_not_reported(run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters(flaws=[5]), problems=[4096, 200002])
    done = run("vktune", "--db", tmp_path / "p.db", *own.options, status=1)
    assert re.search(r"user.axpy f32 4096 +failed", done.stdout)
    assert "some or all were wrong on user.axpy f32 200002" in done.stderr


def test_a_kernel_may_not_write_to_an_input(run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters(flaws=[6]))
    done = run("vktune", "--db", tmp_path / "p.db", *own.options, status=1)
    assert "it writes to an input" in done.stderr


def test_a_winner_serves_sizes_that_the_default_cannot(run, template, tmp_path):
    own = template("axpy", parameters=axpy_parameters([64, 128]), constraints="n < 40 * workgroup")
    named = ("--db", tmp_path / "p.db", *own.options)
    assert "breaks the constraint" in run("vkbench", *named, "--rows-only", status=1).stderr
    assert "workgroup=128" in run("vktune", *named).stdout
    assert run("vkbench", *named, "--rows-only").stdout.rstrip().endswith("user")
    fewer = template("axpy", parameters=axpy_parameters([64]))
    assert " invalid " in run("vktune", "show", "--db", tmp_path / "p.db", *fewer.options).stdout


@pytest.mark.slow
def test_too_many_variants_are_refused(run, template, tmp_path):
    idle = [{"name": f"p{i}", "values": list(range(60)), "default": 0} for i in range(3)]
    own = template("axpy", parameters=[*axpy_parameters(), *idle])
    done = run("vktune", "--db", tmp_path / "p.db", *own.options, status=1)
    assert "more than 200000 valid variants" in done.stderr


def test_a_kernel_must_be_right_on_all_sizes_that_its_constraints_allow(run, template, tmp_path):
    by_fours, path = axpy_parameters(flaws=[3]), tmp_path / "p.db"
    done = run("vktune", "--db", path, *template("axpy", parameters=by_fours).options, status=1)
    assert "on the ragged problem user.axpy f32 4097" in done.stderr
    assert re.search(r"element 4096 of operand 1 is \S+, and should be \S+ within", done.stderr)
    too_lax = template("axpy", parameters=by_fours, constraints="n % 2 == 0")
    assert "f32 4098," in run("vktune", "--db", path, *too_lax.options, status=1).stderr
    honest = template("axpy", parameters=by_fours, constraints="n % 4 == 0")
    run("vktune", "--db", path, *honest.options)
    done = run("vktune", "--db", path, *honest.options, "--problem=user.axpy f32 7", status=1)
    assert 'it breaks the constraint "n % 4 == 0"' in done.stderr


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({}, 0, " 3/3 "),
        ({"reference": ["logarithms[p, c] = 0.0", "shifted[p] = chosen[p] + shift"]}, 1, "differs"),
        (
            {"reference": ["logarithms[p,c] = log(table[chosen[p],c])", "shifted[p] = shift + p"]},
            1,
            "differs",
        ),
        ({"reference": ["logarithms[p, c] = table[p, c + 1]", "shifted[p] = 0"]}, 1, "outside"),
    ],
    ids=["right", "the first is wrong", "the second is wrong", "a bad index"],
)
def test_every_output_is_checked(run, template, tmp_path, changes, status, said):
    done = run(
        "vktune", "--db", tmp_path / "p", *template("pick", **changes).options, status=status
    )
    assert said in done.stdout + done.stderr


def test_vkbench_takes_a_template(run, template):
    done = run("vkbench", *template("axpy").options, "--rows-only", "--json", "-")
    (row,) = json.loads(done.stdout)["results"]
    assert row["gbytes_per_s"] * row["seconds"] * 1e9 == pytest.approx(3 * 4 * 4096)


def buffers(x=(), y=()):
    first, second = json.loads((FOLDER / "axpy.json").read_text())["buffers"]
    return {"buffers": [{**first, **dict(x)}, {**second, **dict(y)}]}


MANY = [{"name": f"p{i}", "values": list(range(32)), "default": 0} for i in range(5)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "newer than this vkern"),
        ({"format": None}, '"format" is missing'),
        ({"constraint": []}, 'unknown field "constraint"'),
        ({"name": "My Kernel"}, '"name" must be'),
        ({"sizes": ["n", "n"]}, 'sizes[1]: the name "n" is taken'),
        ({"sizes": ["n", "m"]}, "the size m must stand alone"),
        ({"parameters": [{"name": "w", "values": [1], "default": 2}]}, "one of the values"),
        ({"parameters": [{"name": "w", "values": [1.5], "default": 1}]}, "values[0]: it must be"),
        ({"parameters": MANY}, "33554432 combinations"),
        ({"groups": None}, '"groups" is missing'),
        ({"groups": "n / 2.0"}, "must give an integer"),
        ({"groups": "n * a"}, 'groups[0]: "a" cannot be used here'),
        ({"constraints": ["n >"]}, "constraints[0]: expected"),
        ({"reference": "y[i] = x[i] * workgroup"}, '"workgroup" cannot be used here'),
        ({"reference": "a * x[i]"}, "must begin with an output"),
        ({"reference": "y[i, j] = 1"}, "each of its 1 indices"),
        ({"reference": "y[i] = sum(j, 0, n * n * n, 1)"}, "steps for one element"),
        ({"tolerance": {"absolute": -1}}, "not negative"),
        ({"scalars": [], "reference": "y[i] = 0"}, "push constants must be these 3"),
        ({"scalars": {"name": "a", "type": "i32", "example": 1}}, "u32 n, i32 a"),
        ({"parameters": axpy_parameters()[:1]}, "has constant_id 1"),
        ({"problems": ["8x8"]}, "problems[0]: user.axpy takes 1 size"),
        ({"problems": [2**31 - 1], **buffers(x={"shape": ["2 * n"]})}, "8 GiB"),
        (buffers(x={"type": "f8"}), 'buffers[0]: unknown type "f8"'),
        (buffers(x={"access": "in"}), '"access" must be'),
        (buffers(x={"access": "write"}, y={"access": "read"}), "must come first"),
        (buffers(y={"access": "write"}), '"y" cannot be used here'),
        (buffers(y={"access": "read"}), "must be written"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_description_is_explained(run, template, changes, cause):
    done = run("vktune", *template("axpy", **changes).options, status=2)
    assert "axpy.json: " in done.stderr
    assert cause in done.stderr


def test_a_shader_that_is_cut_short_is_refused(run, template, tmp_path):
    own = template("axpy")
    for length in (0, 20, 301, len(own.spirv.read_bytes()) - 4):
        (tmp_path / "cut.spv").write_bytes(own.spirv.read_bytes()[:length])
        done = run("vktune", "--template", own.path, "--spirv", tmp_path / "cut.spv", status=2)
        assert "not SPIR-V" in done.stderr


@pytest.mark.slow
def test_the_example_gets_what_vktune_found(run, glslc, tmp_path):
    folder = shutil.copytree(BLUR.parent, tmp_path / "-it's; $(a) folder")
    env = {"GLSLC": glslc, "VKERN_DB": tmp_path / "p.db", "VKERN_LOG": "select"}
    before = run("example_kernel", env=env)
    assert "width=32 height=4 rows_each=1 staged=0 (fallback" in before.stderr
    run("vktune", f"--template={folder.name}/blur.json", "--trials=3", env=env, cwd=tmp_path)
    after = run("example_kernel", env=env)
    assert "(user: tuned at user.blur f32 1080x1920x7)" in after.stderr
    assert after.stdout == before.stdout == "the mean of the blurred noise is 0.50\n"


@pytest.mark.slow
def test_variants_of_the_example_are_right(run, build, tmp_path):
    spirv = build / "example_kernel_kernels" / "blur_kernel.spv"
    named = ("--template", BLUR, "--spirv", spirv, "--problem", "user.blur f32 37x301x6")
    done = run("vktune", "--db", tmp_path / "p.db", *named, "--strategy=exhaustive", "--trials=25")
    assert re.search(r" 25/\d+ +0 ", done.stdout)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("void main() {", "void main() { oops", "axpy.comp:"),
        (
            "void main() {",
            "layout(binding = 0) buffer B { float b; };\nvoid main() { b = 1;",
            "descriptor bindings",
        ),
        (
            "void main() {",
            "#extension GL_ARB_gpu_shader_int64 : require\n"
            "void main() { push.y.at[0] = float(uint64_t(push.n) * push.n);",
            "64-bit integers",
        ),
    ],
    ids=["syntax", "descriptors", "int64"],
)
def test_a_bad_shader_is_explained(run, template, glslc, tmp_path, old, new, cause):
    (tmp_path / "axpy.comp").write_text((FOLDER / "axpy.comp").read_text().replace(old, new))
    done = run("vktune", "--template", template("axpy").path, status=2, env={"GLSLC": glslc})
    assert cause in done.stderr


def test_without_glslc_the_cure_is_named(run):
    done = run("vktune", "--template", BLUR, status=1, env={"GLSLC": "no-such-glslc"})
    assert "cannot run no-such-glslc" in done.stderr
    assert "--spirv" in done.stderr
