"""Plays many faults on several benches at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

from evals.sandbox import Sandbox
from evals.trial.bench import Bench
from evals.trial.play import Played, Rules, play
from evals.trial.subject import Refusal, Subject


def play_all(subject: Subject, rules: Rules, numbers: list[int], dbt: str, workers: int) -> Iterator[Played | None]:
    """The result of each numbered fault, in order."""
    workers = min(workers, len(numbers))
    with ExitStack() as stack:
        try:
            boxes = [
                stack.enter_context(Sandbox(subject.folder, dbt, subject.adapter, subject.database, subject.env))
                for _ in range(workers)
            ]
        except ValueError as error:
            raise Refusal(str(error)) from error
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        idle: SimpleQueue[Bench] = SimpleQueue()
        for bench in pool.map(lambda box: Bench(box, subject), boxes):
            idle.put(bench)

        def play_one(number: int) -> Played | None:
            bench = idle.get()
            try:
                return play(bench, rules, number)
            finally:
                idle.put(bench)

        yield from pool.map(play_one, numbers)
