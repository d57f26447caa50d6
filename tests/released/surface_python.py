"""The public surface in Python, and whether one signature takes all the calls of another."""

import ast
import dis
import importlib
import inspect

MODULES = """
    vkern vkern.fft vkern.random vkern.nn vkern.onnx vkern.onnx.backend
    vkern.vulkpy vkern.vulkpy.nn vkern.vulkpy.random vkern.vulkpy.util
    vkern.vulkpy.nn.core vkern.vulkpy.nn.initializers vkern.vulkpy.nn.layers vkern.vulkpy.nn.losses
    vkern.vulkpy.nn.models vkern.vulkpy.nn.optimizers vkern.vulkpy.nn.parameters
    vkern.vulkpy.nn.regularizers
"""
# The package makes these, and a program only receives them.
NOT_CONSTRUCTED = {
    "vkern.DType", "vkern.nn.Optimizer", "vkern.onnx.Exporter", "vkern.onnx.Model",
    "vkern.onnx.UnsupportedError", "vkern.onnx.backend.Prepared",
}  # fmt: skip
MACHINERY = {"__new__", "__init__", "__setattr__", "__getnewargs__", "__hash__", "__replace__"}


def signature_of(function):
    try:
        found = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    plain = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return f": {found.replace(parameters=plain, return_annotation=found.empty)}"


def members_of(kind):
    for base in (base for base in kind.__mro__ if base.__module__.startswith("vkern")):
        yield from vars(base).get("__annotations__", ())
        for name, value in vars(base).items():
            if name == "__init__" and inspect.isfunction(value):
                stores = dis.get_instructions(value)
                yield from (each.argval for each in stores if each.opname == "STORE_ATTR")
            elif not name.startswith("_") or (callable(value) and name not in MACHINERY):
                yield name


def class_lines(path, kind):
    is_tuple = hasattr(kind, "_fields")
    yield f"python {path}{'' if is_tuple or path in NOT_CONSTRUCTED else signature_of(kind)}"
    for name in sorted(set(members_of(kind))):
        member = getattr(kind, name, None)
        if is_tuple and name in kind._fields:
            yield f"python {path}.{name}: item {kind._fields.index(name)}"
        elif name.startswith("__") and name != "__call__":
            yield f"python {path}.{name}"
        elif not name.startswith("_") or name == "__call__":
            yield f"python {path}.{name}{signature_of(member) if callable(member) else ''}"


def lines():
    described = set()
    for module in map(importlib.import_module, MODULES.split()):
        unmarked = [name for name in vars(module) if not name.startswith("_")]
        for name in getattr(module, "__all__", unmarked):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value) and value in described:
                yield f"python {path}"
            elif inspect.isclass(value):
                described.add(value)
                yield from class_lines(path, value)
            elif not inspect.ismodule(value):
                yield f"python {path}{signature_of(value) if callable(value) else ''}"


def parameters_of(signature):
    """What a caller relies on, and the parameters that a caller must give."""
    found = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [*found.posonlyargs, *found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults
    facts = {("position", place) for place in range(len(positional))}
    facts |= {("keyword", each.arg) for each in (*found.args, *found.kwonlyargs)}
    facts |= {(kind,) for kind in ("vararg", "kwarg") if getattr(found, kind)}
    facts |= {("place", each.arg, positional.index(each)) for each in found.args}
    handles = [*range(len(positional)), *(each.arg for each in found.kwonlyargs)]
    pairs = list(zip(handles, defaults + found.kw_defaults, strict=True))
    facts |= {("default", handle, ast.unparse(value)) for handle, value in pairs if value}
    return facts, {handle for handle, value in pairs if not value}


def takes_all_calls(new, old):
    (new_facts, new_required), (old_facts, old_required) = map(parameters_of, (new, old))
    return old_facts <= new_facts and new_required <= old_required
