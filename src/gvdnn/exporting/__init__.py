"""The stages as ONNX graphs, for software that has no Python."""
