"""Fitting a program: recording its problems, and tuning from within it."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import Placed, reals, refused, sql

ADD, SUM = "map f32 3000 op=add", "reduce f32 3000 op=sum"


def work(vk, gpu):
    a, b = (gpu.array(np.ones(3000, np.float32)) for _ in range(2))
    total = vk.add(a, b, out=a)
    assert vk.reduce(total, "sum").read() == 6000


@pytest.fixture
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VKERN_RECORD", "app.txt")
    return tmp_path / "app.txt"


def test_each_problem_is_recorded_once_and_at_once(vk, recording, monkeypatch):
    recording.write_text(f"# mine\r\n{SUM}")
    for _ in range(2):
        with vk.Device() as gpu:
            monkeypatch.chdir("/")
            work(vk, gpu)
            work(vk, gpu)
            assert recording.read_bytes().decode() == f"# mine\r\n{SUM}\n{ADD}\n"
        monkeypatch.chdir(recording.parent)


@pytest.mark.slow
def test_whatever_is_recorded_can_be_tuned(vk, run, recording, rng):
    with vk.Device() as gpu:
        odd = Placed(gpu, (5, 6), offset=1, steps=[-1, 2]).holding(reals(rng, (5, 6)))
        vk.reduce(odd, "argmax", 0).read()
        vk.add(odd, gpu.array(reals(rng, 6))).read()
        tall = Placed(gpu, (2, 6, 4), pad=1, offset=2).holding(reals(rng, (2, 6, 4)))
        vk.matmul(odd, tall, bias=gpu.array(reals(rng, 4)), activation="relu").read()
        vk.Generator(gpu, "xoshiro128pp", lanes=5).normal(7)
    lines = recording.read_text().splitlines()
    assert {line.split()[0] for line in lines} == {"map", "reduce", "matmul", "random"}
    run("vktune", "--workload", recording, "--db", "p.db", "--trials", 1)
    assert sql("p.db", "SELECT problem FROM winners ORDER BY 1") == [(p,) for p in sorted(lines)]
    assert recording.read_text().splitlines() == lines


def test_a_recording_that_cannot_be_written_stops_no_program(vk, monkeypatch, tmp_path, printed):
    monkeypatch.setenv("VKERN_RECORD", str(tmp_path / "missing" / "app.txt"))
    with vk.Device() as gpu:
        work(vk, gpu)
    assert printed().count("VKERN_RECORD records no more: cannot write") == 1


@pytest.fixture
def device(vk, tmp_path, monkeypatch):
    monkeypatch.setenv("VKERN_LOG", "select")
    with vk.Device(database=tmp_path / "new" / "p.db") as gpu:
        gpu.path = tmp_path / "new" / "p.db"
        yield gpu


@pytest.mark.slow
def test_an_open_device_picks_up_the_winners(vk, device, printed):
    work(vk, device)
    assert printed().count("(fallback") == 2
    seen = []

    def note(progress):
        seen.append(progress)
        return True

    report = vk.tune(device, [ADD, SUM.upper(), ADD], progress=note, trials=4)
    assert (report.tuned, report.unfinished, report.failed) == (2, 0, 0)
    assert all(line.startswith(f"vkern: {device.path}") for line in printed().splitlines())
    work(vk, device)
    assert printed().count("(user: tuned at") == 2

    for index, problem in enumerate([ADD, SUM]):
        own = [step for step in seen if step["problem"] == problem.encode()]
        assert {(s["problem_index"], s["problem_count"]) for s in own} == {(index, 2)}
        assert sorted({s["trials"] for s in own}) == [0, 1, 2, 3, 4]
        assert own[-1]["planned_trials"] == 4
        assert math.isnan(own[0]["best_seconds"])
        assert own[-1]["best_seconds"] > 0
    assert [s["elapsed_seconds"] for s in seen] == sorted(s["elapsed_seconds"] for s in seen)


def test_cancelling_stops_at_once_and_another_call_goes_on(vk, device):
    answers = []

    def cancel_in_the_second(progress):
        answers.append(progress["problem_index"] == 0 or progress["trials"] < 2)
        return answers[-1]

    report = vk.TuneReport()
    with refused("CANCELLED", "what was measured is stored"):
        vk.tune(device, [ADD, SUM], progress=cancel_in_the_second, trials=3, report=report)
    assert answers.index(False) == len(answers) - 1
    assert (report.tuned, report.unfinished) == (1, 1)
    assert device.profile().winners == 1
    before = sql(device.path, "SELECT * FROM measurements")
    assert len(before) == 5

    assert vk.tune(device, [ADD, SUM], trials=3).tuned == 2
    after = sql(device.path, "SELECT * FROM measurements")
    assert set(before) < set(after)
    assert len(after) == 6


def test_a_budget_that_runs_out_is_no_failure(vk, device):
    problems = [f"map f32 {n} op=add" for n in range(1, 3000)]
    report = vk.tune(device, problems, budget_seconds=0.5)
    assert report.unfinished > 0
    assert (report.tuned + report.unfinished, report.failed) == (len(problems), 0)


def test_other_threads_go_on_meanwhile(vk, device):
    with ThreadPoolExecutor(1) as pool:
        tuning = pool.submit(vk.tune, device, [ADD, SUM], trials=5)
        while not tuning.done():
            work(vk, device)
    assert tuning.result().tuned == 2


def test_a_problem_that_fails_does_not_stop_the_rest(vk, device):
    report = vk.TuneReport()
    with refused("OUT_OF_MEMORY", "map f32 2147483647 op=copy: .*out of device memory"):
        vk.tune(device, ["map f32 2147483647 op=copy", ADD], trials=1, report=report)
    assert (report.tuned, report.failed, device.profile().winners) == (1, 1, 1)


def test_bad_arguments_are_refused_before_any_work(vk, device):
    for message, problems, options in [
        (r"problems\[1\]: unknown kernel", [ADD, "user.axpy f32 9"], {}),
        (r"problems\[0\]: it is NULL", [None], {}),
        ("budget_seconds", [ADD], {"budget_seconds": math.nan}),
        ("strategy 7", [ADD], {"strategy": 7}),
        ("trials must", [ADD], {"trials": 0}),
        ("kernels is NULL", [ADD], {"kernel_count": 1}),
    ]:
        with refused("ARGUMENT", message):
            vk.tune(device, problems, **options)
    assert not device.path.exists()


def test_a_damaged_database_is_left_alone(vk, database):
    database.write_bytes(b"damaged" * 999)
    with vk.Device(database=database) as gpu, refused("DATABASE", "damaged"):
        vk.tune(gpu, [ADD])
    assert database.read_bytes() == b"damaged" * 999
