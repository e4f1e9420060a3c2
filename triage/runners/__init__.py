"""Child processes: the only code that touches TensorRT or ONNX Runtime."""
