"""The public surface in C: prototypes, layouts, defaults, enumerators and macros."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

NOT_VALUES = re.compile(r"VKERN_(API|LINKAGE|VERSION_\w+|\w+_H|\w+_INIT)")
MAY_RISE = re.compile(r"VKERN_(FUSE_MAX_\w+|MAX_LANES)")

# Layouts are the compiler's to tell. A default is shown as its bytes, less the zeros at their end.
PROLOGUE = r"""
#include <stdio.h>
static void show(const void *field, size_t size) {
    const unsigned char *bytes = field;
    while (size > 1 && !bytes[size - 1]) size--;
    printf(", default ");
    for (size_t i = 0; i < size; i++) printf("%02x", bytes[i]);
}
#define SIZE(type, field) sizeof(((type *)0)->field)
"""


def output_of(*command):
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(command, capture_output=True, text=True, env=plain, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def without_names(declaration):
    """The type of a function, or of a pointer to one."""
    unnamed = re.sub(r"\(\*\w+\)", "(*)", " ".join(declaration.split()))
    return re.sub(r"(?:(?<=\w) |(?<=\*))\w+((?:\[\w*\])?[,)])", r"\1", unnamed)


def fields_of(body):
    """Each field's name and type."""
    for line in filter(None, map(str.strip, body.split(";"))):
        if pointer := re.search(r"\(\*(\w+)\)", line):
            yield pointer[1], without_names(line)
            continue
        first, *others = (part.strip() for part in line.split(","))
        base, first = re.fullmatch(r"(.*?) (\*?\w+(?:\[\w+\])?|\*const \*\w+)", first).groups()
        for declarator in (first, *others):
            before, name, after = re.fullmatch(r"(.*?)(\w+)(\[\w+\])?", declarator).groups("")
            yield name, f"{base} {before}".strip() + after


def probe_struct(name, body, has_init):
    yield "{"
    if has_init:
        yield f"const {name} made = {name.upper()}_INIT;"
    for field, kind in fields_of(body):
        yield (
            f'printf("field {name}.{field}: {kind}, bytes %zu to %zu", offsetof({name}, {field}),'
            f" offsetof({name}, {field}) + SIZE({name}, {field}));"
        )
        if has_init and field != "size":
            yield f"show(&made.{field}, sizeof made.{field});"
        yield 'puts("");'
    yield f'printf("struct {name}: %zu\\n", sizeof({name}));}}'


def probe(text):
    macros = re.findall(r"^#define (VKERN_\w+)", text, re.MULTILINE)
    for name in filter(lambda name: not NOT_VALUES.fullmatch(name), macros):
        kind = "limit" if MAY_RISE.fullmatch(name) else "macro"
        yield f'printf("{kind} {name}: %.20g\\n", (double){name});'
    for body, name in re.findall(r"typedef enum \w+ \{(.*?)\} (\w+);", text, re.DOTALL):
        for item in map(str.strip, body.split(",")):
            enumerator = re.fullmatch(r"(\w+) = \d+", item)
            assert enumerator, f"{item} of {name} has no fixed value"
            yield f'printf("enum {name} {enumerator[1]}: %d\\n", (int){enumerator[1]});'
    for body, name in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", text, re.DOTALL):
        yield from probe_struct(name, body, f"{name.upper()}_INIT" in macros)


def lines(headers, library, vulkan_headers):
    paths = sorted(headers.glob("*.h"))
    text = re.sub(r"/\*.*?\*/", "", "".join(map(Path.read_text, paths)), flags=re.DOTALL)
    yield from (f"header {path.name}" for path in paths)
    yield from (f"handle {name}" for name in re.findall(r"typedef struct \w+ (\w+);", text))
    for result, name, parameters in re.findall(r"typedef (\w+) (\w+)(\([^;]*);", text):
        yield f"callback {name}: {result} {without_names(parameters)}"
    exported = output_of("nm", "--dynamic", "--defined-only", library).split()
    for result, name, parameters in re.findall(r"\nVKERN_API ([^(]*?)(\w+)(\([^;]*);", text):
        if name in exported:
            yield f"function {name}: {result}{without_names(parameters)}"

    includes = "".join(f"#include <vkern/{path.name}>\n" for path in paths)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text(f"{includes}{PROLOGUE}int main(void) {{{''.join(probe(text))}}}")
        output_of("cc", "-I", headers.parent, "-I", vulkan_headers, source, "-o", program)
        yield from output_of(program).splitlines()
