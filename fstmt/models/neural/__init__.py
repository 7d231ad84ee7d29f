"""A small network that reads the source and scores each word's tuples. PyTorch trains it; ONNX Runtime runs it."""
