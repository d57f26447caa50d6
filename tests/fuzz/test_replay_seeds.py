"""Runs the fuzzer's targets on its seeds, and on what it has found, without libFuzzer."""

import pytest
import seeds

PROGRAM = "tests/fuzz/fuzz_readers"


@pytest.fixture
def replay(build, run, tmp_path):
    if not (build / PROGRAM).exists():
        pytest.skip("needs tests/fuzz/ of a whole build tree")
    return lambda target, inputs: run(
        PROGRAM, f"--target={target}", *seeds.write(inputs, tmp_path / target)
    ).stdout.splitlines()


def test_every_target_takes_its_seeds(build, run, replay):
    sound = seeds.sound(build)
    assert run(PROGRAM, status=2).stdout.split() == [f"--target={target}" for target in sound]
    for target, inputs in sound.items():
        assert replay(target, inputs) == ["taken"] * len(inputs), target


def test_what_was_found_stays_mended(replay):
    for target, content, words in seeds.FOUND:
        [answer] = replay(target, [content])
        assert words in answer if words else answer == "taken", content
