"""Regenerates routed_extproc/_proto from the definitions here. Usage: generate.py [OUTPUT_ROOT]"""

import subprocess
import sys
import sysconfig
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
# Compiled under this name, so that neither imports nor protobuf's descriptor pool meet another package's files.
PACKAGE = "routed_extproc/_proto"


def generate(root: Path) -> None:
    command = [
        *(sys.executable, "-m", "grpc_tools.protoc"),
        f"--proto_path={PACKAGE}={SOURCES}",
        f"--plugin=protoc-gen-mypy={Path(sysconfig.get_path('scripts'), 'protoc-gen-mypy')}",
        f"--python_out={root}",
        f"--mypy_out=quiet:{root}",
        *(f"{PACKAGE}/{source.name}" for source in sorted(SOURCES.glob("*.proto"))),
    ]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else SOURCES.parent)
