"""Keeps a pool busy, writes results in a repeatable order, and survives a worker's crash."""

from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any

from roadsight.indexing.pool import Pool


@dataclass(eq=False, slots=True)
class Task:
    job: Callable[..., Any]
    arguments: tuple[object, ...]
    succeed: Callable[[Any], None]
    fail: Callable[[BaseException], None]
    lane: Hashable = field(default_factory=object)  # tasks of one lane are written in the order given
    future: Future[Any] = field(init=False)
    tried_alone: bool = False


def dispatch(pool: Pool, next_task: Callable[[], Task | None], pulse: Callable[[], None]) -> None:
    """Run until `next_task` has nothing and all is written. `pulse` is called often, and may raise to stop."""
    open_tasks: deque[Task] = deque()
    while True:
        pulse()
        running = [task.future for task in open_tasks if not task.future.done()]
        crashed = [
            t
            for t in open_tasks
            if t.future.done() and isinstance(t.future.exception(), BrokenExecutor) and not t.tried_alone
        ]
        if crashed and not running:
            # A crash fails every job in the pool. Each is run again alone, to find the one at fault.
            crashed[0].tried_alone, crashed[0].future = True, pool.submit(crashed[0].job, *crashed[0].arguments)
            continue
        _write_finished(open_tasks)
        alone = crashed or any(task.tried_alone and not task.future.done() for task in open_tasks)
        while (
            not alone and len(running) <= pool.workers and len(open_tasks) < 8 * pool.workers and (task := next_task())
        ):
            task.future = pool.submit(task.job, *task.arguments)
            open_tasks.append(task)
            running.append(task.future)
        if not open_tasks and not running:
            return
        wait(running, timeout=0.2, return_when=FIRST_COMPLETED)


def _write_finished(open_tasks: deque[Task]) -> None:
    blocked = set()
    for task in list(open_tasks):
        done = task.future.done()
        error = task.future.exception() if done else None
        if task.lane in blocked or not done or (isinstance(error, BrokenExecutor) and not task.tried_alone):
            blocked.add(task.lane)
            continue
        open_tasks.remove(task)
        if error:
            task.fail(error)
        else:
            task.succeed(task.future.result())
