"""How the benchmarks take and show their measurements."""

import time
from collections.abc import Callable, Iterable, Sequence


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_times(contenders: Sequence[Callable[[], object]], rounds: int = 9) -> list[float]:
    """The fastest run of each. They take turns, so that a busy moment costs them all alike."""
    runs = [[seconds(work) for work in contenders] for _ in range(rounds)]
    return [min(times) for times in zip(*runs)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
