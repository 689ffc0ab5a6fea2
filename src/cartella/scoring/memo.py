"""Remember a function's last result, since several metrics in a row ask for the same one."""

from collections.abc import Callable
from functools import wraps
from operator import is_
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


def remembering_last(function: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """Unlike `lru_cache`, it goes by identity: notes, answers and codebooks cannot be hashed."""
    last: tuple[tuple[object, ...], T] | None = None

    @wraps(function)
    def remembering(*arguments: *Arguments) -> T:
        nonlocal last
        if not ((known := last) and all(map(is_, known[0], arguments))):
            known = last = arguments, function(*arguments)
        return known[1]

    return remembering
