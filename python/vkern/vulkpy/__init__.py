"""Stands in for the package vulkpy: `import vkern.vulkpy as vk`."""

from . import random, util
from ._arrays import Array, Shape, U32Array, zeros
from ._gpu import GPU

__all__ = ["GPU", "Array", "Shape", "U32Array", "random", "util", "zeros"]
