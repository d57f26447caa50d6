"""What a function's bytecode does with variables, attributes and constant keys."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterable

LAYOUT = ("shape", "size", "ndim", "dtype", "nbytes")


def nested_in(code: CodeType) -> list[CodeType]:
    """Itself, and its inner functions and comprehensions."""
    inner = (each for each in code.co_consts if type(each) is CodeType)
    return [code, *itertools.chain.from_iterable(map(nested_in, inner))]


def instructions_in(code: CodeType) -> Iterable[dis.Instruction]:
    return itertools.chain.from_iterable(map(dis.get_instructions, nested_in(code)))


@functools.lru_cache(256)
def paths_in(code: CodeType) -> tuple[tuple[str, str], ...]:
    """Each global with an attribute that it takes of it, as in np.random."""
    pairs = itertools.pairwise(instructions_in(code))
    return tuple((a.argval, str(b.argval)) for a, b in pairs if a.opname == "LOAD_GLOBAL")


def globals_in(code: CodeType) -> Iterable[str]:
    return dict.fromkeys(name for name, _ in paths_in(code))


@functools.lru_cache(256)
def updated_in(code: CodeType) -> frozenset[str]:
    """The variables, attributes and constant keys that it looks at before it assigns them."""
    first: dict[str, str] = {}
    stored = set()
    for each, following in itertools.pairwise(dis.get_instructions(code)):
        verb, _, kind = each.opname.partition("_")
        if kind == "CONST" and isinstance(each.argval, str | int):
            verb = "STORE" if following.opname == "STORE_SUBSCR" else verb
        elif kind not in ("GLOBAL", "DEREF", "ATTR"):
            continue
        first.setdefault(name := str(each.argval), verb)
        is_augmented = kind == "CONST" and following.opname == "COPY"  # as in counts["t"] += 1
        stored |= {name} if verb == "STORE" or is_augmented else set()
    return frozenset(name for name in stored if first[name] == "LOAD")


class Line(NamedTuple):
    """A local variable's name starts with a dot, so that it differs from an attribute's."""

    values: frozenset[str]  # what it loads for more than a shape, a length or a call
    locals_set: tuple[str, ...]


def names_of(each: dis.Instruction) -> list[str]:
    names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
    if "FAST" in each.opname:
        return [f".{name}" for name in names]
    is_method = each.opname == "LOAD_METHOD" or "|self" in each.argrepr
    return [each.argval] if isinstance(each.argval, str) and not is_method else []


def line_of(instructions: Iterable[dis.Instruction]) -> Line:
    values: list[str] = []
    stored: list[str] = []
    latest: list[str] = []
    is_in_len = False
    for each in instructions:
        if each.opname.startswith("CALL") or each.argval == "len":
            is_in_len = each.argval == "len"
        if each.opname == "LOAD_ATTR" and each.argval in LAYOUT and latest:
            values.pop()
        if each.opname.startswith("STORE_FAST"):
            stored += names_of(each)
        elif each.opname.startswith("LOAD") and not isinstance(each.argval, int):
            values += (latest := [] if is_in_len else names_of(each))
    return Line(frozenset(values), tuple(stored))


@functools.lru_cache(256)
def lines_in(code: CodeType) -> tuple[Line, ...]:
    lines = itertools.groupby(instructions_in(code), lambda i: i.positions and i.positions.lineno)
    return tuple(line_of(group) for _, group in lines)


def meets(code: CodeType, name: str, others: set[str]) -> bool:
    """Whether a line uses one of the others, and the name or a local variable that came from it."""
    carriers = {name}
    for line in lines_in(code):
        if line.values & carriers:
            if line.values & others:
                return True
            carriers.update(line.locals_set)
    return False
