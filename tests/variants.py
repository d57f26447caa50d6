"""Listing a problem's variants, and forcing each through a profile database."""

import json
import random

from support import set_winners


def listed(run, kind, *problems, env=None):
    lines = run("tests/c/list_variants", kind, *problems, env=env).stdout.splitlines()
    return [json.loads(line) for line in lines]


def covering_sample(variants, extra, seed, ignored=()):
    """A few variants among which every parameter takes each of its valid values, and `extra`."""
    shuffled = random.Random(seed).sample(variants, len(variants))
    missing = {pair for variant in variants for pair in variant.items() if pair[0] not in ignored}
    chosen = []
    while missing:
        chosen.append(max(shuffled, key=lambda variant: len(missing & variant.items())))
        missing -= chosen[-1].items()
    return chosen + [variant for variant in shuffled if variant not in chosen][:extra]


class Forcer:
    """Runs checks on a device whose profile it writes."""

    def __init__(self, vk, gpu, database, printed):
        self.vk, self.gpu, self.database, self.printed = vk, gpu, database, printed

    def check(self, problem, variant, check):
        """Returns whether the variant was selected, which it is wherever it is valid."""
        set_winners(self.database, {problem: variant})
        self.vk.call("device_reload_profile", self.gpu)
        words = " ".join(f"{name}={value}" for name, value in variant.items())
        try:
            check(self.gpu)
        except AssertionError as failure:
            raise AssertionError(f"{problem} with {words}") from failure
        log = self.printed()
        assert f"{problem} -> " in log
        return f"{problem} -> {words} (user" in log
