"""Writes the quality model as an ONNX graph."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from classifiers.learned.training.logistic import PRIOR_RANGE, Posterior, Terms

# `confidence` is the probability that the true quality lies within this distance of the prediction.
_TOLERANCE = 0.1

# Result, operator, arguments.
_STEPS = """
request     Gemm    features request_matrix request_offset
tier        Gemm    features tier_matrix tier_offset
upright     Transpose request
products    MatMul  upright tier
flat        Reshape products one_row
raw_prior   MatMul  features prior_column
prior       Clip    raw_prior lowest highest
rest        Sub     one prior
odds        Div     prior rest
start       Log     odds
log_odds    Gemm    flat weights start
quality     Sigmoid log_odds
whitened    MatMul  flat covariance_root
deviation   ReduceL2 whitened
above       Add     log_odds deviation
below       Sub     log_odds deviation
upper       Sigmoid above
lower       Sigmoid below
interval    Sub     upper lower
width       Max     interval tiny
margin      Div     tolerance width
confidence  Erf     margin
"""


def export(terms: Terms, posterior: Posterior, metadata: dict[str, str]) -> bytes:
    width = len(terms.request.matrix)
    constants = {
        "request_matrix": terms.request.matrix,
        "request_offset": terms.request.offset,
        "tier_matrix": terms.tier.matrix,
        "tier_offset": terms.tier.offset,
        "prior_column": np.eye(width)[:, [terms.prior_column]],
        "weights": posterior.weights[:, None],
        "covariance_root": np.linalg.cholesky(posterior.covariance),
        "lowest": PRIOR_RANGE[0],
        "highest": PRIOR_RANGE[1],
        "one": 1,
        "tiny": 1e-6,
        "tolerance": _TOLERANCE * np.sqrt(2),  # erf(t / (sd * sqrt 2)), where `width` is two standard deviations
    }
    tensors = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()]
    tensors.append(numpy_helper.from_array(np.array([1, -1], np.int64), "one_row"))
    steps = map(str.split, _STEPS.strip().splitlines())
    graph = helper.make_graph(
        [helper.make_node(operator, arguments, [result]) for result, operator, *arguments in steps],
        "router",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, width])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in ("quality", "confidence")],
        tensors,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
