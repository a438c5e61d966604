"""How fast are the paper's networks here, beside Flax, PyTorch, ONNX Runtime and Keras?"""
