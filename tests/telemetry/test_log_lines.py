import json
import os
import subprocess
import sys

import pytest

from tests.support.service import PATIENCE

SCRIPT = """
import asyncio, logging, sys, threading
from routed_extproc.telemetry import logs

logs.configure("test")
log = logging.getLogger("routed_extproc.test")

def fail():
    raise ValueError(sys.argv[1])

async def forgotten():
    fail()

async def main():
    asyncio.create_task(forgotten())
    await asyncio.sleep(0)

log.info("two\\nlines", extra={"half": "\\ud83d", "count": 3})
try:
    fail()
except ValueError as error:
    log.exception("caught")
    log.error("as an argument: %s", error, extra={"cause": error})
    logging.getLogger("grpc").exception(f"Exception calling application: {error}")
asyncio.run(main())
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def test_logs_are_json_and_never_hold_the_text_of_an_exception():
    log = subprocess.run([sys.executable, "-c", SCRIPT, "my-prompt"], capture_output=True, text=True).stderr
    first, *errors = map(json.loads, log.splitlines())
    assert "my-prompt" not in log
    assert (first["message"], first["count"], first["process"], first["level"]) == ("two\nlines", 3, "test", "info")
    assert [entry.get("exception") or entry["cause"] for entry in errors] == ["ValueError"] * 6
    assert errors[0]["frames"][-1].endswith("in fail")


BURST = """
import logging, sys
from routed_extproc.telemetry import logs

logs.configure("test")
for number in range(int(sys.argv[1])):
    logging.getLogger("routed_extproc.test").info("line", extra={"number": number})
print(logs.outbox().dropped, flush=True)
sys.stdin.read()
"""


def burst(lines, stderr=subprocess.PIPE):
    command = [sys.executable, "-c", BURST, str(lines)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)


def test_lines_that_still_wait_at_exit_are_written():
    with burst(3000) as process:
        assert process.stdout.readline() == b"0\n"
        log = process.communicate(timeout=PATIENCE)[1]
    assert [json.loads(line)["number"] for line in log.splitlines()] == list(range(3000))


@pytest.mark.parametrize("blocking", [True, False])
def test_every_line_is_written_or_counted(blocking):
    ours, theirs = os.pipe()
    os.set_blocking(theirs, blocking)
    with burst(6000, theirs) as process, os.fdopen(ours, "rb") as log:
        dropped = int(process.stdout.readline())
        assert os.get_blocking(theirs) == blocking
        os.close(theirs)
        process.stdin.close()
        entries = list(map(json.loads, log))
    told = sum(entry["lines"] for entry in entries if entry["message"] == "log lines were dropped")
    assert told == dropped == 6000 - sum(entry["message"] == "line" for entry in entries) > 0


def test_an_exit_does_not_wait_for_a_full_pipe_and_leaves_whole_lines():
    with burst(3000) as process:
        process.stdin.close()
        assert process.wait(10) == 0
        numbers = [json.loads(line)["number"] for line in process.stderr]
    assert numbers == list(range(len(numbers))) != []
