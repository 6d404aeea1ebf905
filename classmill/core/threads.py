"""Work on many items at once, in threads that Ctrl-C need not wait for."""

import contextvars
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


class Fanned(Generic[_Item, _Done]):
    """The work starts at once. Iterating gives each item and its result, as they finish.

    A thread keeps to the items of one group while it can, and then takes the least busy.
    """

    def __init__(
        self,
        work: Callable[[_Item], _Done],
        items: Iterable[_Item],
        threads: int,
        group_of: Callable[[_Item], object] = lambda _: None,
    ) -> None:
        self._work, self._spare_threads, self._group_of = work, threads, group_of
        self._waiting: dict[object, deque[_Item]] = {}
        self._busy = Counter[object]()
        self._results: queue.SimpleQueue[tuple[_Item, _Done] | BaseException] = queue.SimpleQueue()
        self._lock, self._unfinished, self._is_stopped = threading.Lock(), 0, False
        self.error: BaseException | None = None
        self.add(items)

    def add(self, items: Iterable[_Item], are_next: bool = False) -> None:
        """Queue more items. The work itself may call this."""
        with self._lock:
            for item in items:
                waiting = self._waiting.setdefault(self._group_of(item), deque())
                (waiting.appendleft if are_next else waiting.append)(item)
                self._unfinished += 1
                if self._spare_threads:
                    self._spare_threads -= 1
                    in_context = contextvars.copy_context().run  # where a task finds its flow
                    threading.Thread(target=in_context, args=[self._serve], daemon=True).start()

    def _serve(self) -> None:
        group: object = object()
        while True:
            with self._lock:
                self._busy[group] -= 1
                groups = [one for one, waiting in self._waiting.items() if waiting]
                if self._is_stopped or not groups:
                    self._spare_threads += 1
                    return
                if group not in groups:
                    group = max(groups, key=lambda one: (-self._busy[one], len(self._waiting[one])))
                self._busy[group] += 1
                item = self._waiting[group].popleft()
            try:
                self._results.put((item, self._work(item)))
            except BaseException as error:
                self.stop()
                self.error = self.error or error
                self._results.put(self.error)

    def stop(self) -> None:
        self._is_stopped = True

    def __iter__(self) -> Iterator[tuple[_Item, _Done]]:
        return filter(None, self.ticking(None))

    def ticking(self, seconds: float | None) -> Iterator[tuple[_Item, _Done] | None]:
        """Each item and its result, and None whenever nothing has finished for that long."""
        try:
            while self._unfinished:
                try:
                    finished = self._results.get(timeout=seconds)
                except queue.Empty:
                    yield None
                    continue
                if isinstance(finished, BaseException):
                    raise finished
                with self._lock:
                    self._unfinished -= 1
                yield finished
        finally:
            self.stop()
