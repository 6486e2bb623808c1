"""Tiny ONNX graphs, and local servers that stand in for a classifier service and a model hub."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from classifiers.artifacts import pinned_uri
from tests.support.resources import resource
from tests.support.service import as_yaml, rules, tier

WORDS = ("[UNK]", "python", "sneaky", "diagnosis", "tricky")
LABELS = {"task": ["chat", "code"], "sensitivity": ["none", "personal"]}
# Per word; the model gives each column's maximum over the words that it reads.
TABLES = {
    "risk": [[0.1], [0.1], [0.99], [0.1], [0.1]],
    "task_logits": [[1, 0], [0, 9], [1, 0], [1, 0], [1, 0]],
    "complexity_logits": [[1, 0, 0]] * 4 + [[0, 0, 9]],
    "sensitivity_logits": [[1, 0], [1, 0], [1, 0], [0, 9], [1, 0]],
}
node = helper.make_node


def save_graph(path, nodes, inputs, outputs, constants, metadata=None):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    path.write_bytes(model.SerializeToString())
    return pinned_uri(path)


def tokenizer(folder):
    model = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": WORDS[0]}
    parts = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "added_tokens": [], **parts}))
    return pinned_uri(folder / "tokenizer.json")


def _token_inputs(names=("input_ids", "attention_mask"), shape=(1, "seq"), kind=TensorProto.INT64):
    return [(name, kind, shape) for name in names]


def _toil(value, result, rounds):
    """Nodes and constants that copy `value` to `result` after `rounds` products of large matrices."""
    nodes = [
        node("ReduceMax", [value], ["seed"]),
        node("Mul", ["seed", "zero"], ["nothing"]),
        node("Cast", ["size"], ["shape"], to=TensorProto.INT64),
        node("Expand", ["nothing", "shape"], ["m0"]),
        *(node("MatMul", [f"m{at}", f"m{at}"], [f"m{at + 1}"]) for at in range(rounds)),
        node("ReduceMax", [f"m{rounds}"], ["still_nothing"]),
        node("Add", [value, "still_nothing"], [result]),
    ]
    return nodes, {"zero": 0, "size": [512, 512] if rounds else [1, 1]}


def onnx_classifier(folder, *, tables=TABLES, toil=0, metadata=None, inputs=None, **settings):
    """The `classifier` of a profile. A word such as "sneaky" or "diagnosis" sets the findings."""
    nodes, constants = [], {f"{name}_table": table for name, table in tables.items()}
    ids = _token_inputs(**inputs or {})
    for name in tables:
        nodes.append(node("Gather", [f"{name}_table", ids[0][0]], [f"{name}_rows"]))
        nodes.append(
            node("ReduceMax", [f"{name}_rows"], ["quick" if toil and name == "risk" else name], axes=[1], keepdims=0)
        )
    if toil:
        more_nodes, more_constants = _toil("quick", "risk", toil)
        nodes, constants = nodes + more_nodes, constants | more_constants
    uri = save_graph(folder / "classifier.onnx", nodes, ids, tables, constants, metadata)
    return {
        "type": "onnx",
        "uri": uri,
        "tokenizerUri": tokenizer(folder),
        "labels": LABELS,
        "timeoutMs": 30_000,
    } | settings


def encoder(folder):
    """Each word has its own axis."""
    nodes = [node("Gather", ["table", "input_ids"], ["states"])]
    return save_graph(folder / "encoder.onnx", nodes, _token_inputs(), ["states"], {"table": np.eye(len(WORDS))})


def linear_router(folder, weights, bias=0.0, *, squash=True, confidence=None, toil=0, metadata=None):
    """The `learnedRouter` of a profile, whose quality is a linear function of the features."""
    nodes, constants = _toil("sum", "late", toil)
    nodes = [node("Gemm", ["features", "weights", "bias"], ["sum"]), *nodes]
    nodes.append(node("Sigmoid" if squash else "Identity", ["late"], ["quality"]))
    constants |= {"weights": np.reshape(weights, (-1, 1)), "bias": [bias]}
    outputs = ["quality"]
    if confidence is not None:
        nodes, outputs = [*nodes, node("Identity", ["sure"], ["confidence"])], [*outputs, "confidence"]
        constants["sure"] = [[confidence]]
    inputs = [("features", TensorProto.FLOAT, [1, len(weights)])]
    return {"uri": save_graph(folder / "router.onnx", nodes, inputs, outputs, constants, metadata)}


def with_profile(tiers=None, policy=None, **profile):
    """The usual two tiers and rules, with this profile and these additions to the policy."""
    personal, everything = rules()
    everything["spec"] |= policy or {}
    tiers = tiers or [tier("eu", eu=True), tier("us", eu=False)]
    return [*tiers, personal, everything, resource("RouterProfile", "default", **profile)]


def saved(folder, resources):
    (folder / "resources.yaml").write_text(as_yaml(resources))
    return folder / "resources.yaml"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, self.body, self.client_address))
        with suppress(OSError):
            self.server.script(self)

    def do_POST(self):
        self.do_GET()

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"content_length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.closing.wait(60)
        self.hang_up()

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server(script=None, certificates=None):
    """`script(request)` answers, and can be replaced. `seen` holds (path, headers, body, peer)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.script, server.seen, server.closing = script, [], threading.Event()
        server.url = f"{'https' if certificates else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
