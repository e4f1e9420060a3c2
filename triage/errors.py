"""The errors that reach a user as one line, without a traceback."""


class TriageError(Exception):
    """Wrong usage or a broken environment (exit 2). The message names the cause and the next step."""


class UnreadableModel(TriageError):
    """The file exists but is no usable ONNX model. `check` reports it as a failure at the load stage."""
