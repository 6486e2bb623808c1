"""Builds an ONNX classifier from a pretrained encoder and small trained heads. Serving imports none of this."""
