"""Gives one session a long run of mixed entries, and prints its memory as a Markdown table.

    python soak.py --tallow BINARY [--entries N]

The entries are those of tests/robustness/soak.txt. Memory is read from /proc, so it needs Linux.
"""

import argparse
import subprocess
from pathlib import Path

ENTRIES = (Path(__file__).parent.parent / "tests/robustness/soak.txt").read_text()
ROWS = 10


def resident_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tallow", required=True)
    parser.add_argument("--entries", type=int, default=100_000)
    arguments = parser.parse_args()
    each = len(ENTRIES.splitlines())
    rounds = arguments.entries // each
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    command = [arguments.tallow, "-i"]
    print("| Entries | Resident memory |\n|---|---|")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, text=True) as session:
        assert session.stdin and session.stdout
        for done in range(1, rounds + 1):
            session.stdin.write(ENTRIES.replace("{i}", str(done)) + "print('round')\n")
            session.stdin.flush()
            if "round\n" not in session.stdout:
                raise SystemExit("the session has ended")
            if done % max(rounds // ROWS, 1) == 0:
                print(f"| {done * each:,} | {resident_megabytes(session.pid):.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
