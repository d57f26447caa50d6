"""Losses, and penalties on weights. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arguments import is_array
from .._device import default_dtype
from .._host import host_array
from .._transfers import device_among, on_device

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike

__all__ = ["Elastic", "Lasso", "Ridge", "cross_entropy", "huber", "mse", "softmax_cross_entropy"]

CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY, MSE, HUBER = range(4)  # vkern_loss_kind
REDUCTIONS = ("mean", "sum", "none")


def checked_labels(targets: ArrayLike, predictions: Array, ignore_index: int) -> ArrayLike:
    """Labels from the host are checked at once. The GPU checks the others as it uses them."""
    labels, classes = host_array(targets), predictions.shape[-1]
    if labels.dtype.kind not in "iu" or labels.shape != predictions.shape[:-1] or not classes:
        return targets
    wrong = labels[((labels < 0) | (labels >= classes)) & (labels != ignore_index)]
    if wrong.size:
        raise IndexError(
            f"a label has the index {wrong[0]}, and must be from 0 to {classes - 1}, "
            f"or {ignore_index} for a row to ignore"
        )
    return labels.astype(np.int64, copy=False)


def loss(
    kind: int,
    predictions: ArrayLike,
    targets: ArrayLike,
    reduction: str,
    epsilon: float = 0,
    delta: float = 1,
    ignore_index: int = 0,
) -> Array:
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}, and must be one of {REDUCTIONS}")
    device = device_among(predictions, targets)
    # Targets take the predictions' type, and a device without float64 could not cast them to it.
    is_wide = isinstance(targets, np.ndarray) and targets.dtype == np.float64
    x = on_device(predictions, device)
    if kind in (CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY) and not is_array(targets) and x.ndim:
        targets = checked_labels(targets, x, ignore_index)
    y = on_device(targets, device, default_dtype(device) if is_wide else None)
    return _core.loss(kind, x, y, REDUCTIONS.index(reduction), epsilon, delta, ignore_index)


def cross_entropy(
    probabilities: ArrayLike,
    targets: ArrayLike,
    *,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    ignore_index: int = -100,
) -> Array:
    """-targets * log(probabilities + epsilon), summed over the classes, which are the last axis.

    Targets are probabilities too, or integer labels without that axis. A row whose label is
    `ignore_index` has no loss and no gradient, and the mean is over the others.
    """
    return loss(
        CROSS_ENTROPY, probabilities, targets, reduction, epsilon, ignore_index=ignore_index
    )


def softmax_cross_entropy(
    logits: ArrayLike, targets: ArrayLike, *, reduction: str = "mean", ignore_index: int = -100
) -> Array:
    """cross_entropy of softmax(logits), which needs no epsilon."""
    return loss(SOFTMAX_CROSS_ENTROPY, logits, targets, reduction, ignore_index=ignore_index)


def mse(predictions: ArrayLike, targets: ArrayLike, *, reduction: str = "mean") -> Array:
    """The square of each element's error."""
    return loss(MSE, predictions, targets, reduction)


def huber(
    predictions: ArrayLike, targets: ArrayLike, *, delta: float = 1.0, reduction: str = "mean"
) -> Array:
    """Half the square of each element's error up to delta, and a straight line from there."""
    return loss(HUBER, predictions, targets, reduction, delta=delta)


@dataclass
class Elastic:
    """Called on weights, it gives l1 * sum(|w|) + l2 * sum(w**2), to add to a loss."""

    l1: float = 1.0
    l2: float = 1.0

    def __call__(self, first: Array, /, *others: Array) -> Array:
        total = _core.penalty(first, self.l1, self.l2)
        for w in others:
            total = total + _core.penalty(w, self.l1, self.l2)
        return total


class Lasso(Elastic):
    """coefficient * sum(|w|)."""

    def __init__(self, coefficient: float = 1.0) -> None:
        super().__init__(coefficient, 0.0)


class Ridge(Elastic):
    """coefficient * sum(w**2)."""

    def __init__(self, coefficient: float = 1.0) -> None:
        super().__init__(0.0, coefficient)
