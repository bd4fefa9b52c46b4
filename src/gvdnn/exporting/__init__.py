"""The stages as ONNX graphs, for software that has no Python."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
