"""Runs ONNX models. Its modules need the `onnx` extra, so import them late."""
