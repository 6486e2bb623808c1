import json
import subprocess
import sys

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
