"""What a transform's plan does, and the cache of plans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._device import Device
from ._request import planning

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._array import Array
    from .._hints import DeviceLike

__all__ = ["CacheInfo", "PlanInfo", "cache_info", "clear_cache", "describe", "limit_cache"]


class PlanInfo(NamedTuple):
    """`problem` is the transform as vktune and vkbench spell it. Printing gives the description."""

    problem: str
    description: str
    dispatches: int
    scratch_bytes: int
    table_bytes: int

    def __str__(self) -> str:
        return self.description.rstrip()


class CacheInfo(NamedTuple):
    plans: int
    plan_limit: int
    table_bytes: int
    table_limit_bytes: int
    hits: int
    misses: int


def describe(function: Callable[..., Array], /, *args: Any, **kwargs: Any) -> PlanInfo:
    """Plans a transform and runs nothing, as in `describe(rfftn, x, axes=(1, 2))`."""
    plans: list[tuple[str, str, int, int, int]] = []
    token = planning.set(plans)
    try:
        function(*args, **kwargs)
    finally:
        planning.reset(token)
    if len(plans) != 1:
        raise TypeError(f"{function!r} is not one of the transforms of vkern.fft")
    return PlanInfo(*plans[0])


def cache_info(device: DeviceLike = None) -> CacheInfo:
    """What a device's cache of plans and tables holds, and may hold."""
    return CacheInfo(*_core.fft_cache_info(Device(device)))


def limit_cache(
    plans: int | None = None, table_bytes: int | None = None, device: DeviceLike = None
) -> None:
    """Changes the limits that are given."""
    before = cache_info(device)
    plans = before.plan_limit if plans is None else plans
    table_bytes = before.table_limit_bytes if table_bytes is None else table_bytes
    if min(plans, table_bytes) < 0:
        raise ValueError(f"the limits cannot be negative, and are {plans} and {table_bytes}")
    _core.fft_limit_cache(Device(device), plans, table_bytes)


def clear_cache(device: DeviceLike = None) -> None:
    """Drops the plans and frees their tables. What was tuned stays stored."""
    _core.fft_clear_cache(Device(device))
