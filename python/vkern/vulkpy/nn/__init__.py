"""vulkpy's neural networks, on vkern.nn."""

from .core import Loss, Module, Optimizer, OptimizerState, Regularizer
from .initializers import Constant, HeNormal
from .layers import Dense, ReLU, Sigmoid, Softmax
from .losses import CrossEntropyLoss, HuberLoss, MixLoss, MSELoss, SoftmaxCrossEntropyLoss
from .models import Sequence
from .optimizers import SGD, AdaGrad, AdaGradState, Adam, AdamState, SGDState
from .parameters import Parameter
from .regularizers import Elastic, Lasso, Ridge

__all__ = [
    "SGD", "AdaGrad", "AdaGradState", "Adam", "AdamState", "Constant", "CrossEntropyLoss", "Dense",
    "Elastic", "HeNormal", "HuberLoss", "Lasso", "Loss", "MSELoss", "MixLoss", "Module",
    "Optimizer", "OptimizerState", "Parameter", "ReLU", "Regularizer", "Ridge", "SGDState",
    "Sequence", "Sigmoid", "Softmax", "SoftmaxCrossEntropyLoss",
]  # fmt: skip
