"""Loading, saving, describing and cutting models, on onnx-ir."""
