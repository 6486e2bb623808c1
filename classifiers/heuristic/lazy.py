"""Work that is put off until first use, so that one `routedctl` run pays only for what its text needs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any, AnyStr, cast
from weakref import WeakSet

_PUT_OFF: WeakSet["Lazy"] = WeakSet()
_LOCK = Lock()


class Lazy(ABC):
    def __init__(self) -> None:
        with _LOCK:
            _PUT_OFF.add(self)

    @abstractmethod
    def load(self) -> object: ...


def load_all() -> None:
    with _LOCK:
        put_off = list(_PUT_OFF)
    for lazy in put_off:
        lazy.load()


class _StandIn(Lazy):
    def __init__(self, make: Callable[[Any], object], argument: object) -> None:
        super().__init__()
        self._make = make
        self._argument = argument

    def load(self) -> object:
        return self._make(self._argument)

    def __getattr__(self, name: str) -> object:
        value = getattr(self.load(), name)
        setattr(self, name, value)  # the next use does not come here
        return value


def lazy_re(source: AnyStr) -> re.Pattern[AnyStr]:
    return cast("re.Pattern[AnyStr]", _StandIn(re.compile, source))


def lazy_import(name: str) -> ModuleType:
    return cast("ModuleType", _StandIn(import_module, name))
