"""Keep slow work in the store, so that a rerun repeats only what has new inputs."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from cartella.files.hashing import fingerprint
from cartella.models.store import Store
from cartella.version import __version__

T = TypeVar("T")


class Memo(Generic[T]):
    """The last value of one name. It holds only for the same inputs, and the same release."""

    def __init__(self, store: Store, name: str, shape: TypeAdapter[T], *inputs: object) -> None:
        self._store, self._name, self._shape = store, name, shape
        self._inputs = fingerprint(__version__, *inputs)

    def get(self) -> T | None:
        return self._store.memo(self._name, self._inputs, self._shape.validate_json)

    def put(self, value: T) -> T:
        self._store.put_memo(self._name, self._inputs, self._shape.dump_json(value).decode())
        return value

    def or_else(self, work: Callable[[], T]) -> T:
        known = self.get()
        return self.put(work()) if known is None else known
