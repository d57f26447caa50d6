"""vktune under crashes, hangs, lost devices and real signals."""

import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from conftest import assert_clean
from kernels import axpy_parameters
from support import sql

LONG = ("--problem", "reduce f32 2000x64 op=sum axis=0", "--strategy", "exhaustive")


def verdicts(database):
    rows = sql(database, "SELECT config, verdict FROM measurements")
    return {json.loads(config)["workgroup"]: verdict for config, verdict in rows}


def rows_of(database):
    with contextlib.suppress(sqlite3.OperationalError):
        if database.exists():
            return sql(database, "SELECT * FROM measurements")
    return []


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] not in "ZX"
    return False


def children_of(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rsplit(")")[-1].split()[1]) == pid:
                found.append(int(path.parent.name))
    return list(filter(is_running, found))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profiles.db"


@pytest.fixture
def start(build, environment, path, tmp_path):
    """Starts a tuner as a shell would, in a process group of its own."""
    started = []

    def start_tuner(*arguments, env=None, program="vktune"):
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as output:
            tuner = subprocess.Popen(
                [build / program, *map(str, arguments)],
                stdout=output,
                stderr=output,
                env={**os.environ, "VKERN_DB": str(path), **(env or {})},
                start_new_session=True,
            )
        tuner.log = log
        started.append(tuner)
        return tuner

    yield start_tuner
    for tuner in started:
        tuner.kill()
        tuner.wait()
        assert_clean(tuner.log.read_text())


@pytest.mark.parametrize(
    "gpus", [pytest.param("", marks=pytest.mark.slow), "A"], ids=["as it is", "as a GPU"]
)
def test_each_fault_marks_its_one_candidate(run, template, faulty, path, gpus):
    env = faulty(GPUS=gpus, CRASH="8,0", HANG="16,0", LOSS="32,0", COMPILER="128,0")
    axpy = template("axpy", parameters=axpy_parameters([64, 8, 16, 32, 128, 4]))
    done = run("vktune", "--db", path, *axpy.options, "--timeout", 6, env=env)
    expected = {8: "crashed", 16: "hung", 32: "lost", 128: "crashed", 64: "right", 4: "right"}
    assert verdicts(path) == expected
    assert "rejected workgroup=8 flaw=0: the worker crashed, with signal 11" in done.stderr
    assert "rejected workgroup=16 flaw=0: it hung" in done.stderr
    assert "VK_ERROR_DEVICE_LOST" in done.stderr
    assert json.loads(sql(path, "SELECT config FROM winners")[0][0])["workgroup"] in (64, 4)

    again = run("vktune", "--db", path, *axpy.options, env=env)
    assert "0 new trials" in again.stderr
    assert "rejected workgroup" not in again.stderr


def test_a_large_change_waits_for_readers_only_at_its_commit(start, path, tuned_once):
    path.write_bytes(tuned_once)
    numbers = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
    row = "1, printf('wavelet c64 %0400d', i), '', '{}', 'right', 1, 0, ''"
    sql(path, f"{numbers} INSERT INTO measurements SELECT {row} FROM n")
    journal = Path(f"{path}-journal")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM winners").fetchall()
        pruner = start("prune", "--measurements")

        def has_passed_the_cache():
            with contextlib.suppress(FileNotFoundError):
                return journal.stat().st_size > 6e6  # SQLite's cache holds 2 MB.
            return False

        wait_until(has_passed_the_cache)
    assert pruner.wait() == 0
    assert rows_of(path) == []


def test_even_the_default_may_crash(run, template, faulty, path):
    run("vktune", "--db", path, *template("axpy").options, "--trials=1", env=faulty(CRASH="64,0"))
    assert sorted(verdicts(path).values()) == ["crashed", "right"]
    assert sql(path, "SELECT count(*) FROM winners") == [(1,)]


def test_a_program_that_tunes_itself_survives_a_lost_device(run, faulty, path):
    run("tests/c/tune_here", env={**faulty(LOSS="64,0"), "VKERN_DB": path})
    assert verdicts(path) == {**dict.fromkeys([8, 16, 32, 128], "right"), 64: "lost"}


SELF_TUNER = "tests/c/tune_here"
ALL_RIGHT = dict.fromkeys([8, 16, 32, 64, 128], "right")


@pytest.mark.parametrize("fault", ["CRASH", "COMPILER"])
def test_a_program_that_tunes_itself_dies_of_a_variant_once(run, template, faulty, path, fault):
    env = {**faulty(**{fault: "16,0"}), "VKERN_DB": path}
    run(SELF_TUNER, env=env, status=-signal.SIGSEGV)
    for arguments in ([], [], ["fresh"]):
        run(SELF_TUNER, *arguments, env=env)
        assert verdicts(path) == {**ALL_RIGHT, 16: "suspect"}
    assert not list(path.parent.glob("*.tmp"))
    run("vktune", *template("axpy").options, env=env)
    assert verdicts(path) == {**ALL_RIGHT, 16: "crashed"}
    run(SELF_TUNER, "fresh", env=env)


def test_a_users_variants_compile_singly_so_that_a_crash_names_one(run, faulty, path):
    env = {**faulty(GPUS="A", COMPILER="16,0"), "VKERN_DB": path}
    for status in (-signal.SIGSEGV, 0):
        run(SELF_TUNER, env=env, status=status)
    assert verdicts(path) == {**ALL_RIGHT, 16: "suspect"}


def test_a_crash_among_several_that_compile_at_once_comes_once(run, faulty, path, tmp_path):
    env = {"PROBLEM": "random f32 4096", "VKERN_DB": tmp_path / "other.db"}
    said = run(SELF_TUNER, env={**faulty(GPUS="A", SAY_CONSTANTS=1), **env}).stderr
    compiled = list(dict.fromkeys(re.findall(r"constants (\S+)", said)))
    alike = [each for each in compiled if each.count(",") == compiled[-2].count(",")]
    env |= {**faulty(GPUS="A", COMPILER=alike[0]), "VKERN_DB": path}
    for status in (-signal.SIGSEGV, 0, 0):
        run(SELF_TUNER, env=env, status=status)
    assert sql(path, "SELECT count(*) FROM measurements WHERE verdict = 'suspect'")[0][0] > 0
    assert sql(path, "SELECT count(*) FROM winners") == [(1,)]


@pytest.fixture
def stuck(start, faulty):
    """A program that tunes itself, and is in the middle of a trial."""
    program = start(program=SELF_TUNER, env=faulty(HANG="16,0"))
    wait_until(lambda: "hanging" in program.log.read_text())
    return program


def test_a_program_that_is_killed_in_a_hang_gets_past_it(stuck, run, template, faulty, path):
    stuck.kill()
    stuck.wait()
    run(SELF_TUNER, env={**faulty(HANG="16,0"), "VKERN_DB": path})
    assert verdicts(path) == {**ALL_RIGHT, 16: "suspect"}
    run("vktune", "--db", path, *template("axpy").options)
    assert verdicts(path) == ALL_RIGHT


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_asking_a_program_to_end_blames_no_variant(stuck, run, path, stop):
    if signal.getsignal(stop) == signal.SIG_IGN:
        pytest.skip("a job in the background ignores it")
    stuck.send_signal(stop)
    assert stuck.wait() == -stop
    run(SELF_TUNER, env={"VKERN_DB": path})
    assert verdicts(path) == ALL_RIGHT


def test_the_trial_of_a_live_program_blames_no_variant(stuck, run, path):
    run(SELF_TUNER, env={"VKERN_DB": path})
    assert verdicts(path) == ALL_RIGHT
    assert len(list(path.parent.glob("*.tmp"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blow", "verdict"),
    [(signal.SIGKILL, "crashed"), (signal.SIGABRT, "crashed"), (signal.SIGSTOP, "hung")],
)
def test_a_blow_to_the_worker_costs_one_candidate_at_most(start, path, gpu, vk, blow, verdict):
    tuner = start(*LONG, "--trials", 40, "--timeout", 6)
    wait_until(lambda: len(rows_of(path)) >= 2)
    (worker,) = children_of(tuner.pid)
    assert Path(f"/proc/{worker}/cmdline").read_bytes() == b"vktune\0--worker\0"
    os.kill(worker, blow)
    assert tuner.wait() == 0
    found = [row[4] for row in rows_of(path)]
    # A real GPU's worker may have been compiling several, and then none is blamed.
    is_sure = gpu.info().kind == vk.SOFTWARE
    assert [v for v in found if v != "right"] in ([[verdict]] if is_sure else [[verdict], []])
    assert len(found) == 40
    assert sql(path, "SELECT count(*) FROM winners") == [(1,)]


def test_a_hung_worker_dies_with_the_tuner(start, template, faulty):
    tuner = start(*template("axpy").options, env=faulty(HANG="64,0"))
    wait_until(lambda: "hanging" in tuner.log.read_text())
    (worker,) = children_of(tuner.pid)
    tuner.kill()
    wait_until(lambda: not is_running(worker))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 1), (signal.SIGTERM, 1)]
)
def test_the_next_run_resumes_and_repeats_nothing(start, run, path, stop, status):
    tuner = start(*LONG)
    wait_until(lambda: len(rows_of(path)) >= 3)
    os.killpg(tuner.pid, stop)
    assert tuner.wait() == status
    before = sql(path, "SELECT * FROM measurements")
    assert {row[4] for row in before} == {"right"}

    done = run("vktune", "--db", path, *LONG, "--trials", len(before) + 5)
    after = rows_of(path)
    assert set(before) < set(after)
    assert len(after) == len(before) + 5
    assert "5 new trials" in done.stderr
    assert sql(path, "SELECT count(*) FROM winners") == [(1,)]


def test_a_run_that_was_killed_in_its_final_holds_it_again(run, database):
    sql(database, "DELETE FROM winners")
    before = rows_of(database)
    run("vktune", "--db", database, "--problem", "map f32 4096 op=add", "--trials", len(before))
    assert rows_of(database) == before
    assert sql(database, "SELECT count(*) FROM winners") == [(1,)]


@pytest.mark.slow
def test_ctrl_z_is_no_hang(start, path):
    tuner = start(*LONG, "--trials", 30, "--timeout", 6)
    wait_until(lambda: len(rows_of(path)) >= 2)
    os.killpg(tuner.pid, signal.SIGSTOP)
    time.sleep(6.5)
    os.killpg(tuner.pid, signal.SIGCONT)
    assert tuner.wait() == 0
    assert {row[4] for row in rows_of(path)} == {"right"}


@pytest.mark.slow
def test_the_budget_holds_against_a_hang(run, template, faulty, path):
    options = ("--db", path, *template("axpy").options, "--budget", 2)
    run("vktune", *options, env=faulty(HANG="64,0"))
    # Waiting for the timeout, which is far past the budget, would have given this verdict.
    assert "hung" not in verdicts(path).values()


@pytest.mark.slow
def test_short_runs_get_past_a_hang_and_a_long_one_marks_it(run, template, faulty, path):
    own = template("axpy", parameters=axpy_parameters([64, 32]))
    named = ("--db", path, *own.options, "--problem=user.axpy f32 64", "--problem=map f32 9 op=add")
    for _ in range(20):
        run("vktune", *named, "--trials=2", "--budget=1", env=faulty(HANG="64,0"))
        if sql(path, "SELECT count(*) FROM winners") == [(2,)]:
            break
    assert sql(path, "SELECT count(*) FROM winners") == [(2,)]
    its_verdict = """SELECT verdict FROM measurements WHERE config = '{"workgroup":64,"flaw":0}'"""
    assert sql(path, its_verdict) == [("stopped",)]
    run("vktune", *named, "--trials=2", "--timeout=4", env=faulty(HANG="64,0"))
    assert sql(path, its_verdict) == [("hung",)]


def test_a_winner_that_crashes_under_a_new_driver_serves_no_more(run, template, faulty, path):
    named, env = ("--db", path, *template("axpy").options), faulty(CRASH="16,0")
    run("vktune", *named, "--trials=1")
    sql(path, "UPDATE devices SET driver = 'an older one'")
    sql(path, """UPDATE winners SET config = '{"workgroup":16,"flaw":0}'""")
    near = "SELECT device, 'user.axpy f32 5000', shader_hash, config, 1, tuned_at FROM winners"
    sql(path, f"INSERT INTO winners {near}")
    run("vktune", "check", *named, "--problem=user.axpy f32 4096", env=env, status=1)
    assert sql(path, "SELECT count(*) FROM winners") == [(2,)]  # The older driver runs them well.
    assert "fallback" in run("vkbench", *named, "--rows-only", env=env).stdout.splitlines()[-1]


def test_a_problem_that_cannot_be_set_up_does_not_stop_the_rest(run, faulty, path):
    named = ("--problem=map f32 9 op=add", "--problem=map f32 9 op=fill", "--trials=1")
    filling_with_reals = "128,2,1"
    done = run("vktune", "--db", path, *named, env=faulty(CRASH=filling_with_reals), status=1)
    assert "op=add: it could not be set up in 3 attempts" in done.stderr
    assert sql(path, "SELECT problem FROM winners") == [("map f32 9 op=fill",)]


@pytest.mark.slow
def test_the_budget_holds_against_more_work_than_fits(run, path, tmp_path):
    workload = tmp_path / "many.txt"
    workload.write_text("".join(f"matmul f32 3000x3000x{3000 + i}\n" for i in range(2000)))
    options = ("--db", path, "--workload", workload, "--budget", 2)
    run("vktune", *options)
    assert len(rows_of(path)) < 2000


@pytest.mark.slow
def test_a_lock_that_outlasts_the_budget_fails_the_run(run, database):
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        options = ("--db", database, *LONG, "--budget", 1)
        assert "locked" in run("vktune", *options, status=1).stderr


def test_the_worker_is_not_for_users(run):
    assert "own use" in run("vktune", "--worker", status=2, stdin=subprocess.DEVNULL).stderr
