"""The built-in layers, and how their weights start."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from .. import _core, _dtypes
from .._arguments import is_array
from .._device import Device
from .._indexing import integer_indices
from .._transfers import on_device
from ..random import Generator
from . import _functions
from ._composition import Layer
from ._convolutions import geometry_along
from ._functions import for_each_axis, for_each_side
from ._quantized import Quantized

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._array import Array
    from .._hints import ArrayLike, DeviceLike, DTypeLike, Integers

    Initializer = Callable[[Array], object]

__all__ = [
    "GELU", "AveragePool2d", "BatchNorm", "Constant", "Conv1d", "Conv2d", "Conv3d",
    "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "Dense", "Dropout", "Embedding",
    "Flatten", "GroupNorm", "HeNormal", "LayerNorm", "MaxPool2d", "RMSNorm", "ReLU",
    "SiLU", "Sigmoid", "Softmax",
]  # fmt: skip


@dataclass
class Constant:
    """Called on an array, it fills that with one value."""

    value: float

    def __call__(self, array: Array) -> None:
        array[...] = self.value


@dataclass
class HeNormal:
    """Called on an array, it fills that with normal numbers of variance 2 / fan_in.

    That defaults to the elements for each place of the first axis.
    """

    generator: Generator | None = None
    fan_in: int | None = None

    def __call__(self, array: Array) -> None:
        fan_in = math.prod(array.shape[1:]) if self.fan_in is None else self.fan_in
        _core.he_normal(
            (self.generator or Generator(device=array.device))._handle, (fan_in,), array
        )


class Weighted(Layer):
    """A layer of the C library, which holds its arrays and its settings.

    They stay the same, but `head.weight = embedding.weight` ties a weight to another, and the
    weight of a Dense or an Embedding may be replaced by what `quantize` gives.
    """

    weight: Array
    bias: Array | None
    _recipe: tuple[Any, ...]
    _handle: object
    _takes_quantized = False

    def __init__(
        self, source: Generator | Device, recipe: tuple[Any, ...], **settings: object
    ) -> None:
        """The recipe is what layer_create takes, but for the source of its weights."""
        origin = source._handle if isinstance(source, Generator) else source
        handle, arrays = _core.layer_create(recipe[0], origin, *recipe[1:])
        vars(self).update(settings, _handle=handle, _recipe=recipe, weight=None, bias=None)
        vars(self).update(arrays)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "weight" and isinstance(value, Quantized) and self._takes_quantized:
            if value.shape != self.weight.shape:
                raise ValueError(f"the weight has shape {self.weight.shape}, and not {value.shape}")
            vars(self)["_handle"] = None  # which held the old weight
        # `layer.weight += x` ends by assigning the array to itself.
        elif vars(self).get(name, value) is not value:
            # The result of `weight - rate * gradient` is not trainable, and would end all training.
            if name not in ("weight", "bias") or not (
                self._handle and is_array(value) and _core.is_trainable(value)
            ):
                raise AttributeError(
                    f"a layer's {name} is fixed, unless it is tied to a trainable array; an array "
                    "takes new values by `[...] =`"
                )
            _core.layer_tie(self._handle, name, value)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_handle"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A new layer of the library takes the arrays, so those that were tied stay so."""
        if isinstance(state["weight"], Quantized):
            vars(self).update(state, _handle=None)
            return
        device, made_of = state["weight"].device, state["_recipe"]
        source = device if made_of[0].endswith("norm") else Generator(device=device)
        Weighted.__init__(self, source, made_of)
        for name, drawn in vars(self).items():
            if is_array(drawn):
                _core.layer_tie(self._handle, name, state[name])
        vars(self).update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        made = memo[id(self)] = object.__new__(type(self))
        made.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return made

    def _initialize(self, weight_init: Initializer | None, bias_init: Initializer | None) -> None:
        for array, initializer in ((self.weight, weight_init), (self.bias, bias_init)):
            if array is not None and initializer:
                initializer(array)

    def _taken(self, x: ArrayLike) -> Array:
        return x if is_array(x) else on_device(x, self.weight.device, self.weight.dtype)

    def forward(self, x: Array, /, training: bool) -> Array:
        return _core.layer_forward(self._handle, x, training)


def recipe(
    kind: str,
    sizes: tuple[int, ...],
    dtype: DTypeLike,
    bias: bool = False,
    activation: str | None = None,
    epsilon: float = 0,
    momentum: float = 0,
) -> tuple[Any, ...]:
    return kind, sizes, _dtypes.dtype(dtype), bool(bias), activation, epsilon, momentum


class Dense(Weighted):
    """activation(x @ weight.T + bias), where activation is None, "relu" or "gelu".

    The weight starts He-normal, from the generator and on its device, and the bias as zeros. An
    initializer is a function that fills an array, such as Constant(1).
    """

    activation: str | None
    _takes_quantized = True

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: bool = True,
        activation: str | None = None,
        weight_init: Initializer | None = None,
        bias_init: Initializer | None = None,
        dtype: DTypeLike = "float32",
        generator: Generator | None = None,
    ) -> None:
        made_of = recipe("dense", (inputs, outputs), dtype, bias, activation)
        super().__init__(generator or Generator(), made_of, activation=activation)
        self._initialize(weight_init, bias_init)

    def forward(self, x: Array, /, training: bool) -> Array:
        if self._handle:
            return super().forward(x, training)
        return _functions.dense(x, self.weight, self.bias, activation=self.activation)


class Convolution(Weighted):
    """The base of the convolutions' layers. Only transposed ones have an `output_padding`."""

    _kind: str
    _axes: int
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    output_padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    activation: str | None

    def __init__(
        self,
        inputs: int,
        outputs: int,
        window: Integers,
        *,
        stride: Integers = 1,
        padding: Integers = 0,
        output_padding: Integers = 0,
        dilation: Integers = 1,
        groups: int = 1,
        bias: bool = True,
        activation: str | None = None,
        weight_init: Initializer | None = None,
        bias_init: Initializer | None = None,
        dtype: DTypeLike = "float32",
        generator: Generator | None = None,
    ) -> None:
        sizes = (inputs, outputs, *for_each_axis("window", window, self._axes))
        geometry = geometry_along(self._axes, stride, padding, dilation, groups, output_padding)
        steps, before, after, gaps, _, extra = geometry
        super().__init__(
            generator or Generator(),
            (*recipe(self._kind, sizes, dtype, bias, activation), geometry),
            stride=steps,
            padding=before + after,
            output_padding=extra,
            dilation=gaps,
            groups=groups,
            activation=activation,
        )
        self._initialize(weight_init, bias_init)


class Conv1d(Convolution):
    """conv1d from so many channels to so many, with weights that start as those of Dense."""

    _kind, _axes = "conv", 1


class Conv2d(Convolution):
    """conv2d from so many channels to so many, with weights that start as those of Dense."""

    _kind, _axes = "conv", 2


class Conv3d(Convolution):
    """conv3d from so many channels to so many, with weights that start as those of Dense."""

    _kind, _axes = "conv", 3


class ConvTranspose1d(Convolution):
    """conv_transpose1d from so many channels to so many. The weights start as in Conv2d."""

    _kind, _axes = "conv_transpose", 1


class ConvTranspose2d(Convolution):
    """conv_transpose2d from so many channels to so many. The weights start as in Conv2d."""

    _kind, _axes = "conv_transpose", 2


class ConvTranspose3d(Convolution):
    """conv_transpose3d from so many channels to so many. The weights start as in Conv2d."""

    _kind, _axes = "conv_transpose", 3


class Embedding(Weighted):
    """Turns each index below `count` into a vector of this length. They start standard normal."""

    _takes_quantized = True

    def __init__(
        self,
        count: int,
        length: int,
        *,
        weight_init: Initializer | None = None,
        dtype: DTypeLike = "float32",
        generator: Generator | None = None,
    ) -> None:
        super().__init__(generator or Generator(), recipe("embedding", (count, length), dtype))
        self._initialize(weight_init, None)

    def _taken(self, x: ArrayLike) -> Array:
        return integer_indices(x, self.weight.shape[0], self.weight.device)

    def forward(self, x: Array, /, training: bool) -> Array:
        return super().forward(x, training) if self._handle else self.weight[x]


class BatchNorm(Weighted):
    """batch_norm of arrays of the shape (N, channels, ...), with its running values."""

    running_mean: Array
    running_var: Array
    epsilon: float
    momentum: float

    def __init__(
        self,
        channels: int,
        *,
        epsilon: float = 1e-5,
        momentum: float = 0.1,
        dtype: DTypeLike = "float32",
        device: DeviceLike = None,
    ) -> None:
        made_of = recipe("batch_norm", (channels,), dtype, True, None, epsilon, momentum)
        super().__init__(Device(device), made_of, epsilon=epsilon, momentum=momentum)


class LayerNorm(Weighted):
    """layer_norm over a last axis of this length."""

    epsilon: float

    def __init__(
        self,
        length: int,
        *,
        epsilon: float = 1e-5,
        bias: bool = True,
        dtype: DTypeLike = "float32",
        device: DeviceLike = None,
    ) -> None:
        made_of = recipe("layer_norm", (length,), dtype, bias, None, epsilon, 0)
        super().__init__(Device(device), made_of, epsilon=epsilon)


class RMSNorm(Weighted):
    """rms_norm over a last axis of this length."""

    epsilon: float

    def __init__(
        self,
        length: int,
        *,
        epsilon: float = 1e-5,
        dtype: DTypeLike = "float32",
        device: DeviceLike = None,
    ) -> None:
        made_of = recipe("rms_norm", (length,), dtype, epsilon=epsilon)
        super().__init__(Device(device), made_of, epsilon=epsilon)


class GroupNorm(Weighted):
    """group_norm of arrays of the shape (N, channels, ...)."""

    groups: int
    epsilon: float

    def __init__(
        self,
        groups: int,
        channels: int,
        *,
        epsilon: float = 1e-5,
        bias: bool = True,
        dtype: DTypeLike = "float32",
        device: DeviceLike = None,
    ) -> None:
        made_of = recipe("group_norm", (groups, channels), dtype, bias, epsilon=epsilon)
        super().__init__(Device(device), made_of, groups=groups, epsilon=epsilon)


class Pool2d(Layer):
    def __init__(
        self,
        window: Integers,
        *,
        stride: Integers | None = None,
        padding: Integers = 0,
        dilation: Integers = 1,
        ceil_mode: bool = False,
    ) -> None:
        self.window = for_each_axis("window", window, 2)
        self.stride = self.window if stride is None else for_each_axis("stride", stride, 2)
        self.padding = for_each_side(padding, 2)
        self.dilation = for_each_axis("dilation", dilation, 2)
        self.ceil_mode = ceil_mode

    def _pool(self, x: Array, pooling: int, count_padding: bool = False) -> Array:
        geometry = self.window, self.stride, self.padding, self.dilation
        return _functions.pool(x, pooling, *geometry, self.ceil_mode, count_padding)


class MaxPool2d(Pool2d):
    """max_pool of images."""

    def forward(self, x: Array) -> Array:
        return self._pool(x, _functions.MAX)


class AveragePool2d(Pool2d):
    """average_pool of images. It takes the keywords of MaxPool2d too."""

    def __init__(self, window: Integers, *, count_padding: bool = False, **geometry: Any) -> None:
        super().__init__(window, **geometry)
        self.count_padding = count_padding

    def forward(self, x: Array) -> Array:
        return self._pool(x, _functions.AVERAGE, self.count_padding)


class Dropout(Layer):
    """dropout while training, and else nothing. Without a generator, it makes one."""

    def __init__(self, rate: float = 0.5, *, generator: Generator | None = None) -> None:
        if not 0 <= rate <= 1:
            raise ValueError(f"rate is {rate}, and must be from 0 to 1")
        self.rate, self.generator = rate, generator

    def forward(self, x: Array, /, training: bool) -> Array:
        if not training:
            return x
        self.generator = self.generator or Generator(device=x.device)
        return _functions.dropout(x, self.rate, self.generator)


class ReLU(Layer):
    """relu. Dense and Conv2d can do it in their own kernel."""

    def forward(self, x: Array) -> Array:
        return _core.relu(x)


class Sigmoid(Layer):
    """sigmoid."""

    def forward(self, x: Array) -> Array:
        return _core.sigmoid(x)


class GELU(Layer):
    """gelu. Dense and Conv2d can do it in their own kernel."""

    def forward(self, x: Array) -> Array:
        return _core.gelu(x)


class SiLU(Layer):
    """silu."""

    def forward(self, x: Array) -> Array:
        return _core.silu(x)


class Softmax(Layer):
    """softmax along an axis."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = axis

    def forward(self, x: Array) -> Array:
        return _functions.softmax(x, self.axis)


class Flatten(Layer):
    """Joins the axes after the first."""

    def forward(self, x: Array) -> Array:
        return _core.flatten(x)
