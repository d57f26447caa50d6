"""Settings that make the device a poorer one, or give lavapipe another size of subgroup."""

import os
from pathlib import Path

import pytest

LAYER = "VK_LAYER_VKERN_poor_device"
SYSTEM_LAYERS = "/usr/local/share/vulkan/explicit_layer.d:/usr/share/vulkan/explicit_layer.d"


def listed(*lists):
    return ":".join(dict.fromkeys(item for items in lists for item in items.split(":") if item))


def poorer(build, traits, **numbers):
    """The environment that adds these traits of layer/layer.h, and these of its numbers."""
    # The layer comes last, so that validation sees the poorer device. Some loaders order layers
    # by their names in the list, and some by their folders.
    folders = os.environ.get("VK_LAYER_PATH", SYSTEM_LAYERS), str(build / "tests" / "layer")
    return {
        "VK_LAYER_PATH": listed(*folders),
        "VK_INSTANCE_LAYERS": listed(os.environ.get("VK_INSTANCE_LAYERS", ""), LAYER),
        "POOR_TRAITS": ",".join(filter(None, [os.environ.get("POOR_TRAITS"), traits])),
        **{f"POOR_{name}": str(value) for name, value in numbers.items()},
    }


def skip_under(trait):
    if {trait, "all"} & set(os.environ.get("POOR_TRAITS", "").split(",")):
        pytest.skip(f"the device lacks the {trait}")


def with_subgroups_of(size):
    """Mesa's cache would give a shader that was compiled for another size, so each has its own."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return {
        "LP_NATIVE_VECTOR_WIDTH": str(32 * size),
        "MESA_SHADER_CACHE_DIR": str(caches / f"mesa_subgroups_of_{size}"),
    }
