"""A head as an ONNX graph: converting it, rounding it to int8, and running it without torch."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
