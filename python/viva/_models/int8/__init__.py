"""Makes the int8 form of an ONNX model. It needs the extra `int8`, and no PyTorch."""
