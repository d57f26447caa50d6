"""Runs that no device measured, for the commands that read them."""

import json

AWKWARD = "'a\"b\\ `touch ran` @x %s%n <script>&#x3c;&amp; $y ^_{z} |*[é日本"


def row(problem, seconds, **more):
    rates = {"gbytes_per_s": 1e-3 / seconds, "gflops": 4e-3 / seconds}
    usual = {"fallback_seconds": seconds, "error": 1e-7, "source": "fallback", "config": {"a": 1}}
    return {"problem": problem, "seconds": seconds, **rates, **usual, **more}


def write_run(path, rows, **more):
    """`rows` are whole, or a dict from each problem to its seconds."""
    results = [row(*item) for item in rows.items()] if isinstance(rows, dict) else rows
    head = {"format": 1, "library": "vkern", "version": "0.1.0", "device": {"name": "Card"}}
    path.write_text(json.dumps({**head, "results": results, **more}))
    return path
