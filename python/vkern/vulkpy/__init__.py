"""Stands in for the package vulkpy: `import vkern.vulkpy as vk`."""

from . import nn, random, util
from ._arrays import Array, Shape, U32Array, zeros
from ._gpu import GPU

__all__ = ["GPU", "Array", "Shape", "U32Array", "nn", "random", "util", "zeros"]
