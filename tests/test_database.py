"""Profile databases that are missing, read-only, locked, damaged, newer or foreign."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from support import sql

TUNE = ("--problem", "map f32 4096 op=copy", "--trials", 1)


def make_foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE recipes (name)")


def make_foreign_with_a_log(path):
    make_foreign(path)
    sql(path, "PRAGMA journal_mode = WAL")


def overwrite_tables(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xa5" * (len(data) - 4096))


SPOILERS = {
    "text": (lambda path: path.write_text("not a database\n" * 99), "damaged"),
    "cut short": (lambda path: os.truncate(path, 5000), "damaged"),
    "overwritten": (overwrite_tables, "damaged"),
    "a table dropped": (lambda path: sql(path, "DROP TABLE winners"), "damaged"),
    "newer": (lambda path: sql(path, "PRAGMA user_version = 2"), "newer"),
    "foreign": (make_foreign, "another program"),
    "foreign with a log": (make_foreign_with_a_log, "another program"),
}
each_spoiler = pytest.mark.parametrize(("spoil", "cause"), SPOILERS.values(), ids=SPOILERS)


def profile_after_adding(vk, path):
    with vk.Device(database=path) as gpu:
        assert vk.add(gpu.array([1, 2]), gpu.array([3, 4])).read().tolist() == [4, 6]
        profile = gpu.profile()
    return vk.Status(profile.status).name, profile.winners, profile.message.decode()


@contextlib.contextmanager
def transaction(path, kind):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(f"BEGIN {kind}")
        yield connection


def test_the_format_names_itself_and_keeps_a_rollback_journal(database):
    assert sql(database, "PRAGMA application_id") == [(int.from_bytes(b"vkrn", "big"),)]
    assert sql(database, "PRAGMA user_version") == [(1,)]
    assert sql(database, "PRAGMA journal_mode") == [("delete",)]


def test_the_library_reads_without_writing(vk, database):
    before = database.read_bytes()
    database.chmod(0o444)
    assert profile_after_adding(vk, database)[:2] == ("OK", 1)
    assert database.read_bytes() == before
    assert list(database.parent.iterdir()) == [database]


def test_the_winner_of_the_longest_problem_is_loaded(vk, database):
    sql(database, "UPDATE winners SET problem = ?", "map f32 4096 op=".ljust(1535, "a"))
    assert profile_after_adding(vk, database)[:2] == ("OK", 1)


def test_a_missing_database_is_explained_and_not_created(vk, tmp_path):
    status, winners, message = profile_after_adding(vk, tmp_path / "none.db")
    assert (status, winners) == ("FILE", 0)
    assert "none.db is missing" in message
    assert not list(tmp_path.iterdir())


@each_spoiler
def test_the_library_runs_on_fallbacks_and_says_why(vk, database, spoil, cause):
    spoil(database)
    status, winners, message = profile_after_adding(vk, database)
    assert (status, winners) == ("DATABASE", 0)
    assert cause in message
    assert str(database) in message


@each_spoiler
def test_vktune_refuses_and_changes_nothing(run, database, spoil, cause):
    spoil(database)
    before = database.read_bytes()
    assert cause in run("vktune", "--db", database, *TUNE, status=1).stderr
    assert database.read_bytes() == before
    assert list(database.parent.iterdir()) == [database]


def test_a_locked_database_costs_only_speed(vk, database):
    with transaction(database, "EXCLUSIVE"):
        status, winners, message = profile_after_adding(vk, database)
    assert (status, winners) == ("DATABASE", 0)
    assert "locked" in message


def test_a_folder_or_a_pipe_is_no_database(vk, run, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        assert "not a file" in profile_after_adding(vk, path)[2]
        assert "not a file" in run("vktune", "--db", path, *TUNE, status=1).stderr


def test_vktune_refuses_a_read_only_database(run, database):
    # A write version from the future makes SQLite read-only, which file modes do not for root.
    data = bytearray(database.read_bytes())
    data[18] = 9
    database.write_bytes(data)
    done = run("vktune", "--db", database, *TUNE, status=1)
    assert "read-only" in done.stderr
    assert "[1/1]" not in done.stderr


def copy_in_mid_commit(database):
    crashed = database.with_name("crashed.db")
    with transaction(database, "IMMEDIATE") as connection:
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("DELETE FROM winners")
        connection.execute("CREATE TABLE spill AS SELECT randomblob(900000)")
        shutil.copy(database, crashed)
        shutil.copy(f"{database}-journal", f"{crashed}-journal")
    return crashed


def test_a_writer_that_died_in_a_commit_is_rolled_back(vk, database):
    assert profile_after_adding(vk, copy_in_mid_commit(database))[:2] == ("OK", 1)


@pytest.mark.parametrize("pragma", ["application_id = 7", "user_version = 2"])
def test_a_journal_that_is_not_ours_is_left_to_its_owner(run, database, pragma):
    sql(database, f"PRAGMA {pragma}")
    crashed = copy_in_mid_commit(database)
    before = {path: path.read_bytes() for path in crashed.parent.iterdir()}
    run("vktune", "--db", crashed, *TUNE, status=1)
    assert {path: path.read_bytes() for path in crashed.parent.iterdir()} == before


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory", 'it\'s; "odd" %s é.db'])
def test_any_name_is_a_file(run, tmp_path, name):
    run("vktune", "--db", name, *TUNE, cwd=tmp_path)
    assert sql(tmp_path / name, "SELECT count(*) FROM winners") == [(1,)]


def test_an_empty_file_becomes_a_database(vk, run, tmp_path):
    path = tmp_path / "empty.db"
    path.touch()
    assert profile_after_adding(vk, path)[:2] == ("OK", 0)
    run("vktune", "--db", path, *TUNE)
    assert profile_after_adding(vk, path)[:2] == ("OK", 1)
