"""Thread-safe lazy evaluation."""

import threading
from collections.abc import Callable
from typing import Any


class Lazy[Value]:
    """A value that is computed on first use, once. After an exception, the next use tries again.

    Pickling computes the value, and stores only that.
    """

    _value: Value

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute
        self._lock = threading.RLock()

    @staticmethod
    def from_value[Given](value: Given) -> Lazy[Given]:
        lazy = Lazy(lambda: value)
        lazy.get()
        return lazy

    @property
    def is_computed(self) -> bool:
        return self._compute is None

    def get(self) -> Value:
        if not self.is_computed:
            with self._lock:
                if self._compute is not None:
                    self._value = self._compute()
                    self._compute = None
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy.from_value, (self.get(),)
