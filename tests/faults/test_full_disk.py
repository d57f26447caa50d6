"""The commands, when the system itself refuses their writes. test_sweeps.py fails each in turn."""

import resource
import subprocess

import pytest

from runs import write_run
from support import sql

ROWS = {f"map f32 {2**power} op=add": 1e-6 * power for power in range(10, 20)}


def with_room_for(size):
    """Options for a program whose files end there. Like Python, it ignores the signal for that."""
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "restore_signals": False,
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "vktune export old",
        "vkbench show run.json --json old",
        "vkbench show run.json --csv old",
        "vkbench show run.json --markdown old",
        "vkbench compare run.json run.json --json old",
    ],
)
def test_a_file_that_does_not_fit_leaves_the_old_one(run, database, tmp_path, command):
    write_run(tmp_path / "run.json", ROWS)
    (tmp_path / "old").write_text("an earlier result")
    before = contents(tmp_path)
    done = run(*command.split(), "--db", database, status=1, cwd=tmp_path, **with_room_for(100))
    assert "cannot write old: File too large" in done.stderr
    assert contents(tmp_path) == before


def test_a_database_that_cannot_grow_keeps_its_rows(run, database, tmp_path):
    other = tmp_path / "other.db"
    other.write_bytes(database.read_bytes())
    sql(
        other,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)"
        " INSERT INTO measurements SELECT device, 'map f32 ' || i || ' op=add', shader_hash,"
        " config, verdict, seconds, error, measured_at FROM measurements, n",
    )
    before = contents(tmp_path)
    for size in range(len(before[database.name]), len(before[other.name]), 40_000):
        done = run("vktune", "merge", other, "--db", database, status=1, **with_room_for(size))
        assert f"{database} cannot be written" in done.stderr
        assert contents(tmp_path) == before
    run("vktune", "merge", other, "--db", database)
    count = "SELECT count(*) FROM measurements"
    assert sql(database, count) == sql(other, count)


def test_a_run_that_cannot_be_saved_costs_no_earlier_one(run, tmp_path):
    saved = tmp_path / "runs.db"
    first = write_run(tmp_path / "first.json", ROWS)
    second = write_run(tmp_path / "second.json", ROWS, note="x" * 100_000)
    run("vkbench", "show", first, "--save", "--runs", saved)
    before = contents(tmp_path)
    room = with_room_for(saved.stat().st_size)
    done = run("vkbench", "show", second, "--save", "--runs", saved, status=1, **room)
    assert f"{saved} cannot be written" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [
        "vktune --help",
        "vktune --list",
        "vktune show",
        "vktune export",
        "vktune export /dev/stdout",
        "vktune prune --dry-run",
        "vktune --kernel map --workload problems.txt --trials 3",
        "vkbench --version",
        "vkbench show run.json",
        "vkbench show run.json --json -",
        "vkbench compare run.json run.json --csv -",
    ],
)
def test_a_full_standard_output_is_a_failure(build, database, tmp_path, command):
    write_run(tmp_path / "run.json", ROWS)
    (tmp_path / "problems.txt").write_text("map f32 4096 op=add\n")
    program, *arguments = command.split()
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [build / program, *arguments, "--db", database],
            cwd=tmp_path,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert done.returncode == 1, done.stderr
    assert "cannot write" in done.stderr
