"""Requests that carry a tag twice: in the prompt, which a mock keeps, and as the step, which the record keeps."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import count
from random import Random

from routed_extproc.demo.providers import MockProvider
from tests.support.service import CHAT, PERSONAL, PLAIN, chat

PLAIN_PROMPT, IBAN_TURN, FOLLOW_UP = "plain", "personal", "follow-up"

_PER_SECOND = 90
_MOST_AT_ONCE = 300


@dataclass
class Request:
    tag: str
    kind: str
    session: str
    port: int
    # The faults of its round.
    during: str
    # None without an answer.
    status: int | None = None


class Traffic:
    def __init__(self, ports: list[int], mocks: list[MockProvider]) -> None:
        self.sent: list[Request] = []
        self.during = "no fault"
        self._ports, self._mocks = ports, mocks
        self._numbers = count()
        self._arrivals: list[tuple[str, str]] = []
        # Sessions whose IBAN turn was answered by a mock, so that the service must know their class.
        self._personal: list[str] = []

    def send(self, kind: str, port: int, session: str | None = None) -> Request:
        tag = f"tag-{next(self._numbers)}"
        request = Request(tag, kind, session or f"session-of-{tag}", port, self.during)
        self.sent.append(request)
        body = json.dumps(chat(f"{tag} {PERSONAL if kind == IBAN_TURN else PLAIN}"))
        headers = {"content-type": "application/json", "x-routed-step": tag, "x-routed-session": request.session}
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as client:
            client.request("POST", CHAT, body, headers)
            response = client.getresponse()
            request.status = response.status
            answer = response.read()
            if kind == IBAN_TURN and (response.status == 200 or b"The mock failed." in answer):
                self._personal.append(request.session)
        return request

    def arrivals(self) -> list[tuple[str, str]]:
        """The tag and the mock's name, for all that has reached one. Call it from one thread at a time."""
        for mock in self._mocks:
            self._arrivals += [(each.json()["messages"][0]["content"].split()[0], mock.name) for each in mock.take()]
        return self._arrivals

    @contextmanager
    def flowing(self, random: Random) -> Iterator[None]:
        """At a steady rate, so that requests which hang do not thin out the others."""
        done, room = threading.Event(), threading.Semaphore(_MOST_AT_ONCE)

        def pace() -> None:
            due = time.monotonic()
            while not done.wait(due - time.monotonic()):
                due = max(due + 1 / _PER_SECOND, time.monotonic() - 0.5)
                if room.acquire(blocking=False):
                    pool.submit(self.send, *self._draw(random)).add_done_callback(lambda _: room.release())

        with ThreadPoolExecutor(_MOST_AT_ONCE + 1) as pool:
            pacing = pool.submit(pace)
            try:
                yield
            finally:
                done.set()
                pacing.result()

    def _draw(self, random: Random) -> tuple[str, int, str | None]:
        kind, port = random.choices([PLAIN_PROMPT, IBAN_TURN, FOLLOW_UP], [3, 3, 4])[0], random.choice(self._ports)
        # The newest sessions have met the faults of the moment, and the old ones all that came since.
        reach, place = random.choice([10, 200, len(self._personal)]), random.random()
        if kind != FOLLOW_UP:
            return kind, port, None
        if sessions := self._personal[-reach:]:
            return kind, port, sessions[int(place * len(sessions))]
        return IBAN_TURN, port, None
