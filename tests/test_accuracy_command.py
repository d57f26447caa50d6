"""vkbench accuracy."""

import json
import math

import pytest

from lacks import has_f64, where_possible


def rows_of(run, *arguments, **options):
    return json.loads(run("vkbench", "accuracy", *arguments, "--json=-", **options).stdout)[
        "accuracy"
    ]


def lengths_of(rows):
    return sorted({int(row["problem"].split()[2].split("x")[-1]) for row in rows})


def test_a_range_is_checked_both_ways_in_place_and_not(run):
    done = run("vkbench", "accuracy", "--range", 16, 17)
    assert "8 passed, 0 failed" in done.stdout
    assert "fft c64 3x17 ndim=1, inverse, in place " in done.stdout


@pytest.mark.slow
def test_a_seeded_sample_of_every_kind(run, thinned):
    share = len(thinned(range(200), 200)) / (1000 if has_f64() else 500)
    sample = "--range", 1, 130, "--kind=all", "--precision=both", f"--fraction={5 * share}"
    rows = rows_of(run, *sample, "--out-of-place")
    assert len({row["problem"].split()[-1] for row in rows}) > 5
    for row in rows:
        length, is_double = lengths_of([row])[0], row["problem"].split()[1] in ("f64", "c128")
        mark = (5e-15, 5e-16) if is_double else (2e-6, 5e-7)
        doubled = 1 + (30030**8 % length != 0)
        assert row["tolerance"] == pytest.approx(doubled * (mark[0] + mark[1] * math.log10(length)))
        assert max(row["error"], row["l2_error"]) < row["tolerance"] / 2
        assert (row["passed"], row["in_place"]) == (True, False)


@pytest.mark.slow
def test_the_options_choose_the_cases(run):
    assert lengths_of(rows_of(run, "--range", 2, 7, "--radix", 2, 3, "--inplace")) == [2, 3, 4, 6]
    assert lengths_of(rows_of(run, "--radix", "--range=16,17")) == [16]
    assert lengths_of(rows_of(run, "--range", 15, 18, "--bluestein")) == [17]
    with where_possible("f64"):
        rows = rows_of(
            run, "--range", 3, 3, "--ndim=2", "--kind=r2c", "--precision=double", "--inplace"
        )
        assert [row["problem"] for row in rows] == [
            f"fft f64 3x3x3 ndim=2 kind={k}" for k in ("r2c", "c2r")
        ]
    sample = "--range", 1, 4, "--fraction=0.5"
    chosen = [lengths_of(rows_of(run, *sample, f"--seed={seed}")) for seed in (1, 1, 2)]
    assert chosen[0] == chosen[1] != chosen[2]


@pytest.mark.slow
def test_other_families_are_checked_too(run):
    rows = rows_of(run, "--kernel=scan")
    assert [row["problem"].split()[0] for row in rows] == ["scan", "scan"]
    assert all(0 < row["error"] < row["tolerance"] for row in rows)


def test_a_wrong_result_is_named_and_fails_the_run(run, faulty):
    arguments = "--range", 4, 4, "--inplace", "--problem=map f32 64 op=add"
    done = run("vkbench", "accuracy", *arguments, status=1, env=faulty(IDLE=1))
    assert done.stdout.count("FAILED: it differs from the float64 reference") == 3
    assert "3 of 3 checks failed" in done.stderr


def test_a_device_without_f64_is_checked_in_single_precision(run, poorer):
    rows = rows_of(run, "--range", 4, 4, "--precision=both", env=poorer("wide-types"))
    assert {row["problem"] for row in rows} == {"fft c64 3x4 ndim=1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("accuracy --range 5", "two lengths"),
        ("accuracy --range 9 2", "the smaller first"),
        ("accuracy --range 0 2", "from 1 on"),
        ("accuracy --range 2 9000 --ndim 2", "2^26 points"),
        ("accuracy --ndim 9", "from 1 to 8"),
        ("accuracy --radix 1", "from 2 on"),
        ("accuracy --radix --bluestein", "exclude each other"),
        ("accuracy --kind dct5", 'not "dct5"'),
        ("accuracy --precision half", "single, double or both"),
        ("accuracy --fraction nan", "above 0"),
        ("accuracy --range 2 9 --bluestein", "nothing to check"),
        ("accuracy --dry-run", "does not go with accuracy"),
        ("accuracy more", 'unknown argument "more"'),
        ("--range 2 9", "for vkbench accuracy"),
    ],
)
def test_wrong_usage(run, arguments, message):
    assert message in run("vkbench", *arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("fft c64 16x256x256", "fft c64 16x256x256 ndim=3"),
        ("fft c64 2x8x1x64 axis=3,2", "fft c64 16x64 ndim=1"),
        ("fft c128 4x6 axis=0 strides=1,4/1,4", "fft c128 6x4 ndim=1"),
        ("fft f32 4x6x2 axis=0,1 half=0 kind=r2c", "fft f32 4x6x2 axis=0,1 kind=r2c half=0"),
    ],
)
def test_fft_problems_have_one_spelling(run, typed, printed):
    assert run("vkbench", "--dry-run", "--problem", typed).stdout == f"{printed}\n"


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ("fft f32 64", "needs a kind"),
        ("fft c64 64 kind=r2c", "the real side's shape and type, f32"),
        ("fft i32 64", "and not i32"),
        ("fft c64 8x8 ndim=3", "the shape has 2 axes"),
        ("fft c64 8x8 ndim=1 axis=0", "not both"),
        ("fft c64 8x8 half=0", "of an r2c or a c2r"),
        ("fft f32 8x1 kind=dct1", "at least 2"),
        ("fft c64 8x8 strides=8,1/1,1", "overlap"),
        ("fft f32 300000000 kind=r2c", "2^28"),
    ],
)
def test_bad_fft_problems(run, problem, message):
    assert message in run("vkbench", "--dry-run", "--problem", problem, status=2).stderr
