"""How long Ctrl-C takes to be answered in long operations: the worst of several moments."""

import argparse
import signal
import subprocess
import tempfile
import time
from pathlib import Path

DELAYS = (0.15, 0.7, 2.0)
ENGINES = ("fused", "candle")
# What is prepared, and what is then repeated until the signal.
WORK = {
    "a loop": ("", "1 + 1"),
    "a scan": ("shared w = 1.0", "value(scan(lambda c, _: (sin(c), None), w, length=10**15)[0])"),
    "a product of order 6,000": ("a = normal((6000, 6000))", "a @ a"),
    "`svd` of order 3,000": ("a = normal((3000, 3000))", "svd(a)"),
    "`inv` of order 6,000": ("a = normal((6000, 6000))", "inv(a)"),
    "`conv2d` with 12 GB of windows": (
        "x = normal((64, 64, 128, 128)); k = normal((64, 64, 5, 5))",
        "conv2d(x, k)",
    ),
    "`normal`": ("", "normal(10**8)"),
    "`gammaln`": ("a = uniform(10**8)", "gammaln(a)"),
    "`cumsum`": ("a = ones(10**8)", "cumsum(a)"),
    "`sort`": ("a = normal(10**8)", "sort(a)"),
    "`argsort`": ("a = normal(10**8)", "argsort(a)"),
    "a mask": ("a = normal(10**8)", "a[a > 0]"),
    "`checkpoint`": ("a = ones(10**8)", "checkpoint('a.ckpt')"),
    "saving a CSV of 10 million cells": ("a = normal((10**6, 10))", "save('a.csv', a)"),
    "loading it": ("save('a.csv', normal((10**6, 10)))", "load('a.csv')"),
}


def wait_for_answer(tallow: Path, engine: str, work: tuple[str, str], delay: float) -> float:
    code = f"{work[0]}\nprint()\nwhile True {{ {work[1]} }}"
    command = [str(tallow), "--engine", engine, "-e", code]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as child,
    ):
        assert child.stdout and child.stderr
        child.stdout.readline()
        time.sleep(delay)
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        answer = child.stderr.readline()
        waited = time.perf_counter() - start
        child.kill()
    if not answer.startswith("interrupted"):
        raise SystemExit(f"{work[1]}: {answer}")
    return waited


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tallow", type=Path, required=True)
    tallow = parser.parse_args().tallow.resolve()
    print(f"| Work | {' | '.join(ENGINES)} |\n|---|---|---|")
    for name, work in WORK.items():
        worst = (
            max(wait_for_answer(tallow, it, work, delay) for delay in DELAYS) for it in ENGINES
        )
        print(f"| {name} | {' | '.join(f'{seconds:.2f} s' for seconds in worst)} |", flush=True)


if __name__ == "__main__":
    main()
