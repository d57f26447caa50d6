"""vkbench devices, on GPUs whose timestamps are pretended."""

import json

import pytest

SMALL = "--fft-shape=2x4x8", "--cache=warm", "--quick"


@pytest.fixture
def rank(run, faulty):
    def ranked(*words, status=0, env=None, **faults):
        settings = {**faulty(PACE=1, **faults), "CUDA_VISIBLE_DEVICES": None, **(env or {})}
        done = run("vkbench", "devices", *words, "--json=-", status=status, env=settings)
        return json.loads(done.stdout)

    return ranked


def names(devices):
    return "".join(device["name"].removeprefix("Model ") for device in devices)


def test_the_fastest_comes_first_and_a_wrong_one_is_skipped(rank):
    found = rank(*SMALL, GPUS="CBA", IDLE="B")
    assert (found["ranking"], names(found["devices"])) == ("fft", "AC")
    best, worst = found["devices"]
    assert (best["index"], best["problem"]) == (2, "fft c64 2x4x8 ndim=2")
    assert best["gflops"] == pytest.approx(3 * worst["gflops"])
    assert best["gflops"] * best["seconds"] * 1e9 == pytest.approx(2 * 5 * 32 * 5)
    assert (best["steady"], best["steady_clock"], best["settings"]["cache"]) == (True, True, "warm")
    (skipped,) = found["skipped"]
    assert (skipped["name"], skipped["standing"]) == ("Model B", "failed")
    assert skipped["reason"].startswith("fft c64 2x4x8 ndim=2: ")
    assert "is wrong" in skipped["reason"]


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ([], "ABC"),
        (["--gpu", "all", "--only-gpu", "--min-mem", "1MiB"], "ABC"),
        (["--gpu", "EL B, el c"], "BC"),
        (["--gpu", "el a", "2"], "AC"),
        (["--gpu", "el c", "--gpu", "el a"], "AC"),
        (["--min-mem", "4.5T"], ""),
    ],
)
def test_listing_measures_nothing(rank, words, kept):
    found = rank("--ranking=none", *words, status=0 if kept else 1, GPUS="ABC", IDLE=1)
    assert names(found["devices"]) == kept
    assert not any("seconds" in device for device in found["devices"])
    assert [device["standing"] for device in found["skipped"]] == ["left_out"] * (3 - len(kept))


def test_a_scheduler_and_only_gpu_leave_devices_out(run, rank, vk, gpu):
    found = rank("--dry-run", GPUS="AB", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert names(found["devices"]) == "B"
    assert "CUDA_VISIBLE_DEVICES" in found["skipped"][0]["reason"]
    is_software = gpu.info().kind == vk.SOFTWARE
    only = "--only-gpu", "--dry-run", f"--gpu={gpu.info().index}"
    text = run("vkbench", "devices", *only, status=int(is_software)).stdout
    assert ("(left out): it is a software device" in text) == is_software


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--ranking=bandwidth"], "op=copy"),
        (["--ranking=matmul"], "matmul f32 "),
        (["--fft-shape", "4", "6", "8", "--fft-axes", "0", "-1"], "fft c64 4x6x8 axis=0,2"),
    ],
)
def test_each_ranking_names_its_problem(rank, words, problem):
    assert problem in rank(*words, "--quick")["devices"][0]["problem"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--ranking=price"], "fft, bandwidth, matmul or none"),
        (["--min-mem=8Q"], "such as 8G"),
        (["--min-mem=-1"], "such as 8G"),
        (["--fft-shape=8x0"], "sizes from 1"),
        (["--fft-shape=99999x99999x9"], "8 GiB"),
        (["--fft-axes=3"], "axis 3 is outside"),
        (["--fft-axes=2,-1"], "named twice"),
        (["--ranking=matmul", "--fft-axes=0"], "go with --ranking fft"),
        (["h100"], "names follow --gpu"),
    ],
)
def test_wrong_usage(run, words, cause):
    assert cause in run("vkbench", "devices", *words, status=2).stderr
