"""vulkpy's switch for debugging."""

import os
import warnings

from .. import _device

__all__ = ["enable_debug"]


def enable_debug(*, validation: bool = True, api_dump: bool = True) -> None:
    """Logs which kernels are chosen, and asks for Vulkan's layers, on devices that open later."""
    if _device.opened:
        warnings.warn("enable_debug does not reach a GPU that is open already", stacklevel=2)
    os.environ.setdefault("VKERN_LOG", "select")
    wanted = {"VK_LAYER_KHRONOS_validation": validation, "VK_LAYER_LUNARG_api_dump": api_dump}
    layers = [name for name in os.environ.get("VK_INSTANCE_LAYERS", "").split(os.pathsep) if name]
    layers += [name for name, is_wanted in wanted.items() if is_wanted and name not in layers]
    if layers:
        os.environ["VK_INSTANCE_LAYERS"] = os.pathsep.join(layers)
