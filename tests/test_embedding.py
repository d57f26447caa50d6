"""The example of a program with its own device. c/test_embedding.c has the details."""

import pytest


def test_the_example_and_vkern_take_turns(run, build):
    if not (build / "example_embedding").exists():
        pytest.skip("there was no Vulkan loader to link it with")
    assert run("example_embedding").stdout == "a @ a is [[7, 10], [15, 22]]\n"
