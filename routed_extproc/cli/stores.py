"""The flags that say where records are, for `routed serve` and for the commands that read them."""

import os
from pathlib import Path
from typing import Annotated

from routed_extproc.cli.console import Exit, fail
from routed_extproc.cli.options import flag
from routed_extproc.records.keys import KEY_VARIABLE
from routed_extproc.records.state import StateDir, default_state_dir, holds_password

_URL_VARIABLE = "ROUTED_DATABASE_URL"

StateDirPath = Annotated[
    Path | None, flag("state-dir", "Holds the records and their key.", "Records", show_default="~/.local/state/routed")
]
DatabaseUrl = Annotated[str | None, flag("database-url", "PostgreSQL, in place of SQLite in --state-dir.", "Records")]
RecordKeyFile = Annotated[
    Path | None, flag("record-key-file", f"The key that a fleet shares. Or set {KEY_VARIABLE}.", "Records")
]


def state_dir(path: Path | None) -> StateDir:
    return StateDir((path or default_state_dir()).expanduser().absolute())


def database_url(url: str | None) -> str | None:
    if url and url != os.environ.get(_URL_VARIABLE) and holds_password(url):
        fail(
            "--database-url holds a password, which every user of this machine can see. "
            f"Put the URL in {_URL_VARIABLE}, or the password in PGPASSWORD or the file that PGPASSFILE names.",
            Exit.USAGE,
        )
    return url or None
