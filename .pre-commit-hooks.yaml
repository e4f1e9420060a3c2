- id: trt-triage
  name: trt-triage
  description: Check that ONNX models convert to TensorRT.
  entry: trt-triage check
  language: python
  files: (?i)\.onnx(txt)?$
  require_serial: true # check runs its own workers
