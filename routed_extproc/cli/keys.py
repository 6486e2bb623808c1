"""`routedctl keys`"""

import getpass
import sys
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli.console import AsJson, Exit, fail, failing_on, print_json, print_lines, table
from routed_extproc.serving.caller_keys import editing
from routed_extproc.serving.caller_keys.file import KEY, Entry, KeysError, new_key, parse, read_text

app = typer.Typer(name="keys", help="Manage callers' keys, for --identity key.")

File = Annotated[
    Path, typer.Option("--file", envvar="ROUTED_CALLER_KEYS_FILE", help="The routers' --caller-keys-file.")
]
FromStdin = Annotated[bool, typer.Option("--stdin", help="Read an existing key from standard input.")]


@app.command()
def add(
    file: File,
    tenant: Annotated[str, typer.Option("--tenant", help="Whose key it is.")],
    agent: Annotated[str, typer.Option("--agent", help="The agent that its requests count as.")] = "",
    stdin: FromStdin = False,
) -> None:
    """Print a new key, which is shown only this once, or take an existing one."""
    key = _read_key() if stdin else new_key()
    with failing_on(KeysError):
        entry = editing.add(file, key, tenant, agent)
    print(f"added {_described(entry)}", file=sys.stderr)
    if not stdin:
        print(key)


@app.command("list")
def list_keys(file: File, as_json: AsJson = False) -> None:
    """Show the id and the holder of each key that is not revoked."""
    with failing_on(KeysError):
        entries = [each for each in parse(read_text(file), file).values() if not each.revoked]
    columns = ("id", "tenant", "agent", "added")
    rows = [(each.id, *each.holder, each.added) for each in entries]
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_lines(table([each.upper() for each in columns], rows))


@app.command()
def revoke(
    file: File,
    key_id: Annotated[str | None, typer.Argument(metavar="ID", help="As `keys list` shows it.")] = None,
    stdin: FromStdin = False,
) -> None:
    """Revoke a key. Running routers refuse it within a second of seeing the file."""
    if bool(key_id) == stdin:
        fail("give either the key's ID or --stdin", Exit.USAGE)
    with failing_on(KeysError):
        entry = editing.revoke(file, key_id.strip() if key_id else _read_key())
    print(f"revoked {_described(entry)}", file=sys.stderr)


def _described(entry: Entry) -> str:
    return f"key {entry.id} of tenant {entry.tenant}" + (f", agent {entry.agent}" if entry.agent else "")


def _read_key() -> str:
    text = getpass.getpass("Key: ") if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if not KEY.fullmatch(key := text.strip()):
        fail(
            "standard input must hold one key in UTF-8: 12 to 1024 ASCII characters, without spaces or commas. "
            "A shorter one could be guessed, so give its holder a new one"
        )
    if key[0] == key[-1] and key[0] in "'\"":
        fail("the key is in quotes, which no client would send. Leave them out")
    return key
