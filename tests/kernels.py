"""The tests' own kernels in kernels/, with changes to their descriptions."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "kernels"


class Template:
    def __init__(self, build, folder, name, /, **changes):
        self.description = {**json.loads((FOLDER / f"{name}.json").read_text()), **changes}
        self.description = {k: v for k, v in self.description.items() if v is not None}
        self.spirv = build / "tests" / "c" / "tune_here_kernels" / f"{name}_kernel.spv"
        self.path = folder / f"{name}.json"
        self.path.write_text(json.dumps(self.description))
        self.options = ("--template", self.path, "--spirv", self.spirv)

    def loaded(self, vk):
        return vk.Kernel(self.path.read_text(), self.spirv.read_bytes())


def axpy_parameters(workgroups=(64,), flaws=(0,)):
    """Each one's first value is its default."""
    return [
        {"name": "workgroup", "values": list(workgroups), "default": workgroups[0]},
        {"name": "flaw", "values": list(flaws), "default": flaws[0]},
    ]
