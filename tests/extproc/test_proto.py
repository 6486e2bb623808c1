import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def stubs(root):
    return {file.name: file.read_text() for file in (root / "routed_extproc/_proto").glob("*_pb2.py*")}


def test_the_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "proto/generate.py", tmp_path], check=True)
    assert stubs(tmp_path)
    assert stubs(ROOT) == stubs(tmp_path), "run `make proto`"


def test_the_server_claims_none_of_envoys_names():
    script = """
import sys
sys.modules["envoy"] = None
import routed_extproc.extproc.server
from routed_extproc._proto.ext_proc_pb2 import DESCRIPTOR
print(DESCRIPTOR.name, DESCRIPTOR.package)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT)
    assert printed.split() == ["routed_extproc/_proto/ext_proc.proto", "routed_extproc.ext_proc"]
