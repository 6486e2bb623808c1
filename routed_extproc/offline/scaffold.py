"""Writes the starter resources, with their test cases and claims."""

import shutil
from pathlib import Path

from routed_extproc.offline.inputs import InputError

STARTER = Path(__file__).with_name("starter")


def write_starter(folder: Path) -> list[Path]:
    """Writes all of the files or, when one of them exists, none."""
    targets = {folder / source.relative_to(STARTER): source for source in sorted(STARTER.rglob("*.yaml"))}
    try:
        if taken := [str(target) for target in targets if target.exists() or target.is_symlink()]:
            raise InputError(f"nothing was written, because these exist: {', '.join(taken)}; choose another folder")
        for target, source in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return list(targets)
