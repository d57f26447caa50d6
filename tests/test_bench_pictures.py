"""vkbench plot and report."""

import base64
import json
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from runs import AWKWARD, row, write_run

needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
WITHOUT_GNUPLOT = {"GNUPLOT": "/no/such/gnuplot"}

SIZES = [256, 64, 128]
PRODUCTS = [f"matmul f32 {n}x{n}x{n}" for n in SIZES]
NAMES = {
    *("ratios", "roofline", "tuning", "variants", "error-ffts-in-single-precision"),
    *(f"{kind}-{of}" for kind in ("size", "error") for of in ("matmul-f32-nxnxn", "fft")),
}


@pytest.fixture
def files(tmp_path):
    """Our run, the peers' and checks of accuracy, with awkward names wherever one can stand."""
    ours = [
        row(p, n * 1e-6, fallback_seconds=n * 2e-6) for p, n in zip(PRODUCTS, SIZES, strict=True)
    ]
    ours += [row("fft c64 9x16x32 ndim=2", 1e-3, variant_seconds=[4, 1, 2])]
    ours += [
        row("fft c64 9x64 ndim=1", 2e-3),
        row("user.a %d'`touch ran`\\", 1e-3, fallback_seconds=3e-3),
    ]
    points = [{"n": n, "problem": p} for n, p in zip(SIZES, PRODUCTS, strict=True)]
    checks = [
        {
            "problem": f"fft c64 {n} ndim=1",
            "error": 2e-7,
            "l2_error": 1e-7,
            "tolerance": 1e-6,
            "passed": True,
        }
        for n in (8, 1000)
    ]
    (tmp_path / "checks").write_text(json.dumps({"format": 1, "accuracy": checks}))
    return [
        write_run(
            tmp_path / f"{AWKWARD}\n.json",
            ours,
            label=AWKWARD,
            device={"name": f"</title>{AWKWARD}"},
            sweeps=[{"pattern": "matmul f32 NxNxN", "points": points}],
            ceilings={"copy": {"gbytes_per_s": 50}, "f32": {"gflops": 400}},
        ),
        write_run(tmp_path / "peers", dict.fromkeys(PRODUCTS, 128e-6), library="CUDA"),
        tmp_path / "checks",
    ]


def series_in(path):
    blocks = path.read_text().split("\n\n\n")
    return [np.loadtxt(block.splitlines(), ndmin=2) for block in blocks]


def words_in(svg):
    return "".join(ElementTree.fromstring(svg).itertext()).replace("\u2060", "")


def test_without_gnuplot_the_data_and_scripts_are_written(run, files, tmp_path):
    folder = tmp_path / "new" / "pictures"
    done = run("vkbench", "plot", *files, "--output", folder, env=WITHOUT_GNUPLOT)
    assert "Nothing is drawn" in done.stderr
    assert {p.name for p in folder.iterdir()} == {f"{n}.{e}" for n in NAMES for e in ("dat", "gp")}

    def expect(name, *series):
        for found, expected in zip(series_in(folder / f"{name}.dat"), series, strict=True):
            np.testing.assert_allclose(found[:, : len(expected)].T, expected, rtol=1e-6)

    n = np.array([64, 128, 256])
    expect("size-matmul-f32-nxnxn", [n, 4000 / n], [n, 2000 / n], [n, [4000 / 128] * 3])
    expect("ratios", [[0.5, 2, 1]], [[1]])
    expect("size-fft", [[512, 64], [1, 0.5]])
    expect("error-matmul-f32-nxnxn", [n, [1e-7] * 3])
    expect("tuning", [[1] * 4], [[3, 2, 2, 2]])
    expect("variants", [[0.25, 1, 0.5]])
    expect("error-ffts-in-single-precision", *([[8, 1000], [e, e]] for e in (1e-6, 2e-7, 1e-7)))
    np.testing.assert_allclose(
        series_in(folder / "roofline.dat")[-1], [[2, 100], [8, 400], [32, 400]]
    )

    page = tmp_path / "page.html"
    done = run("vkbench", "report", *files, "--output", page, env=WITHOUT_GNUPLOT)
    assert "There are no pictures" in page.read_text()
    assert f"{page}.pictures" in done.stderr
    if shutil.which("gnuplot"):
        subprocess.run(["gnuplot", "ratios.gp", "roofline.gp"], cwd=f"{page}.pictures", check=True)
        assert "Roofline" in (tmp_path / "page.html.pictures" / "roofline.svg").read_text()


@needs_gnuplot
def test_pictures_keep_names_as_text(run, files, tmp_path):
    folder = tmp_path / AWKWARD
    done = run("vkbench", "plot", *files, "--output", folder, cwd=tmp_path)
    assert not done.stderr
    for name in NAMES:
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert words_in((folder / f"{name}.svg").read_bytes())
    assert AWKWARD in words_in((folder / "roofline.svg").read_bytes())
    assert "user.a %d'`touch ran`\\" in words_in((folder / "tuning.svg").read_bytes())
    assert not list(tmp_path.rglob("ran"))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.words = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


@needs_gnuplot
def test_the_page_needs_nothing_else(run, files, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    run("vkbench", "report", *files, "--output", tmp_path / "page.html", env={"TMPDIR": scratch})
    page = Page((tmp_path / "page.html").read_text())
    pictures = [
        link.removeprefix("data:image/svg+xml;base64,") for link in page.links if link[0] != "#"
    ]
    assert len(pictures) == len(NAMES)
    assert all(words_in(base64.b64decode(picture, validate=True)) for picture in pictures)
    assert not page.tags & {"script", "link"}
    assert f"vkbench: </title>{AWKWARD}" in page.words
    assert str(files[0]).replace("\n", "?") in page.words
    assert {*PRODUCTS, "slower", "2.000"} <= set(page.words)
    assert not list(scratch.iterdir())


@needs_gnuplot
def test_one_bare_row_or_extreme_ones_still_draw(run, tmp_path):
    lone = write_run(tmp_path / "a", [{"problem": "x", "seconds": 1, "gbytes_per_s": 0}])
    wide = write_run(tmp_path / "b", [row("x", 1e-15), row("x y", 1e15, error=1e-300)], sweeps=[3])
    assert not run("vkbench", "plot", lone, wide, "--output", tmp_path).stderr
    empty = write_run(tmp_path / "c", [])
    assert "nothing to draw" in run("vkbench", "plot", empty, "--output", tmp_path, status=1).stderr


def test_a_gnuplot_that_fails_is_reported(run, files, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("earlier")
    done = run("vkbench", "report", *files, "--output", page, env={"GNUPLOT": "false"}, status=1)
    assert "cannot draw ratios" in done.stderr
    assert page.read_text() == "earlier"
