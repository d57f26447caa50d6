"""Neural networks: gradients, layers, losses, optimizers, and replaying a step."""

from ._attention import *
from ._clipping import *
from ._composition import *
from ._convolutions import *
from ._functions import *
from ._layers import *
from ._losses import *
from ._optimizers import *
from ._precision import *
from ._quantized import *
from ._recording import *
from ._tape import *
from ._weights import *
