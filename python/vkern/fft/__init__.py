"""scipy.fft on the GPU. The module is also a backend: `scipy.fft.set_backend(vkern.fft)`.

Beyond SciPy's arguments, each transform takes `out`, which may be its input, and `tune=True`, which
finds the fastest variant the first time and stores it. `norm` may also be "none".
"""

from ._backend import __ua_domain__ as __ua_domain__
from ._backend import __ua_function__ as __ua_function__
from ._fourier import *
from ._helpers import *
from ._plans import *
from ._trigonometric import *

# Pickles name functions and classes by their module, and only this one is public.
for _public in [value for name, value in globals().items() if name[0] != "_" and callable(value)]:
    _public.__module__ = __name__
