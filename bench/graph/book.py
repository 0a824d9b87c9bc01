"""The twin of book.argot, on loman. It takes the stocks and the steps, and moves one stock at each step.

It uses the quickest ways that loman has: `compute_all`, as `compute` copies the graph; an executor with no threads;
and for a scenario a change and its reverse, as `copy` costs the whole graph.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import ParamSpec, TypeVar

from loman import Computation  # type: ignore[import-not-found]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Inline(Executor):
    def submit(
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(function(*args, **kwargs))
        return future


def payoff(spot: float, strike: float) -> float:
    return max(spot - strike, 0.0)


def add(*values: float) -> float:
    return sum(values)


def main(count: int, steps: int) -> None:
    graph = Computation(default_executor=Inline())
    for stock in range(count):
        graph.add_node(f"spot{stock}", value=100.0)
    level = [f"option{option}" for option in range(count * 10)]
    for option, name in enumerate(level):
        graph.add_node(f"strike{option}", value=90.0 + option % 10)
        graph.add_node(name, payoff, args=[f"spot{option // 10}", f"strike{option}"], inspect=False)
    while len(level) > 1:
        below, level = level, [f"book{len(level)}_{book}" for book in range(len(level) // 10)]
        for book, name in enumerate(level):
            graph.add_node(name, add, args=below[book * 10 : book * 10 + 10], inspect=False)
    graph.compute_all()

    def whole_with(name: str, spot: float) -> float:
        graph.insert(name, spot)
        graph.compute_all()
        return float(graph.value(level[0]))

    names = [f"spot{step * 7919 % count}" for step in range(steps)]
    start = time.perf_counter()
    total = sum(whole_with(name, 100.25 + 0.25 * step) for step, name in enumerate(names))
    updated = time.perf_counter()
    for name in names:
        before = graph.value(name)
        total += whole_with(name, 99.5)
        whole_with(name, before)
    ended = time.perf_counter()
    print((updated - start) * 1e6 / steps, (ended - updated) * 1e6 / steps, f"{total + graph.value(level[0]):.2f}")


main(int(sys.argv[1]), int(sys.argv[2]))
