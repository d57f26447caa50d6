"""The public surface, as lines of "KIND NAME: what holds of it", and what breaks it."""

import re
import sys

import surface_c
import surface_python
from releases import HEADERS, ROOT
from surface_c import output_of

NEVER_GROWS = "vkern_operand"


def command_lines(program):
    text = output_of(program, "--help")
    for name in re.findall(r"^  ([a-z]+) ", text, re.MULTILINE):
        yield f"command {program.name} {name}"
    for flag, value in re.findall(r"^  (--[\w-]+) (\S?)", text, re.MULTILINE):
        takes = {"": "no value", "[": "a value or none"}.get(value, "a value")
        yield f"flag {program.name} {flag}: {takes}"


def variable_lines():
    for folder in ("lib", "db", "cli", "tuner", "bench"):
        for source in (ROOT / folder).rglob("*.c"):
            for name in re.findall(r'os_(?:setting|switch)\("(VKERN_\w+)"', source.read_text()):
                yield f"variable {name}"


def setting_of(build, name):
    return re.search(rf"^{name}:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def lines_of(build):
    """Of a whole build tree."""
    sys.path.insert(0, str(build / "python"))
    found = [
        *surface_c.lines(HEADERS, build / "libvkern.so", setting_of(build, "VULKAN_INCLUDE_DIR")),
        *command_lines(build / "vktune"),
        *command_lines(build / "vkbench"),
        *sorted(variable_lines()),
        *output_of(build / "tests" / "released" / "list_families").splitlines(),
        *surface_python.lines(),
    ]
    return list(dict.fromkeys(found))


def as_table(lines):
    return dict(line.partition(": ")[::2] for line in lines)


def bytes_of(field):
    return tuple(map(int, re.search(r"bytes (\d+) to (\d+)", field).groups()))


def fields_in(table, struct):
    return {name: table[name] for name in table if name.startswith(f"field {struct}.")}


def has_only_grown(struct, old, new):
    """A new field in an old struct's padding would be garbage in an old program."""
    size = int(old[f"struct {struct}"])
    added = [field for name, field in fields_in(new, struct).items() if name not in old]
    return not added or (struct != NEVER_GROWS and min(map(bytes_of, added))[0] >= size)


def is_kept(name, old, new):
    kind, _, subject = name.partition(" ")
    if name not in new:
        return False
    if kind == "struct":
        return has_only_grown(subject, old, new)
    if kind == "limit":
        return float(new[name]) >= float(old[name])
    if kind == "keys":
        return [key for key in new[name].split() if key in old[name].split()] == old[name].split()
    if kind == "python" and old[name].startswith("(") and new[name].startswith("("):
        return surface_python.takes_all_calls(new[name], old[name])
    return old[name] in ("", new[name])


def broken(pinned, lines):
    """What a program that was written against the pinned lines would miss in the others."""
    old, new = as_table(pinned), as_table(lines)
    return [
        f"{name}: was {old[name]!r}, and is {repr(new[name]) if name in new else 'gone'}"
        for name in old
        if not is_kept(name, old, new)
    ]
