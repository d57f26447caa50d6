"""What a function's bytecode does with variables, attributes and constant keys."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType

LAYOUT = ("shape", "size", "ndim", "dtype")
SHARED = ("GLOBAL", "DEREF", "ATTR", "METHOD")


def nested_in(code: CodeType) -> list[CodeType]:
    """Itself, and its inner functions and comprehensions."""
    inner = (each for each in code.co_consts if type(each) is CodeType)
    return [code, *itertools.chain.from_iterable(map(nested_in, inner))]


@functools.lru_cache(256)
def globals_in(code: CodeType) -> tuple[str, ...]:
    instructions = itertools.chain.from_iterable(map(dis.get_instructions, nested_in(code)))
    return tuple(dict.fromkeys(i.argval for i in instructions if i.opname == "LOAD_GLOBAL"))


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
        stored |= {name} if verb == "STORE" else set()
    return frozenset(name for name in stored if first[name] == "LOAD")


def is_name(each: dis.Instruction) -> bool:
    kind = each.opname.partition("_")[2]
    return kind in SHARED or (kind == "CONST" and isinstance(each.argval, str))


def target_of(line: list[dis.Instruction]) -> object:
    """The name that it assigns, if that is all that it assigns."""
    stores = [i for i, each in enumerate(line) if each.opname.startswith("STORE")]
    if len(stores) != 1:
        return None
    if line[stores[0]].opname != "STORE_SUBSCR":
        return line[stores[0]].argval
    # In s[k] += 1 the target comes first, and is copied.
    end = next((i for i, each in enumerate(line) if each.opname == "COPY"), stores[0])
    return next((each.argval for each in reversed(line[:end]) if is_name(each)), None)


def values_in(line: list[dis.Instruction]) -> list[str]:
    """The names that it loads for more than a shape or a length."""
    names: list[str] = []
    latest, is_in_len = None, False
    for each in line:
        is_in_len = is_in_len and not each.opname.startswith("CALL")
        if each.opname == "LOAD_ATTR" and each.argval in LAYOUT and latest:
            names.pop()
        if each.opname.startswith("LOAD") and not isinstance(each.argval, int):
            is_in_len = is_in_len or (each.opname, each.argval) == ("LOAD_GLOBAL", "len")
            latest = each.argval if is_name(each) and not is_in_len else None
            names += [latest] if latest else []
    return names


@functools.lru_cache(256)
def used_in(code: CodeType) -> frozenset[str]:
    """The names whose values it uses. A count that it only adds to is not among them."""
    used: set[str] = set()
    for part in nested_in(code):
        instructions = dis.get_instructions(part)
        for _, group in itertools.groupby(instructions, lambda i: i.positions and i.positions[0]):
            line = list(group)
            used |= set(values_in(line)) - {target_of(line)}
    return frozenset(used)
