"""Find out why an ONNX model fails in TensorRT, and fix it."""

__version__ = "0.1.0"
