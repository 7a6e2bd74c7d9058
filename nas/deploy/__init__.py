"""Using a trained model: as an ONNX file, and on image files."""
