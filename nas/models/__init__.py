"""A model, and the PyTorch modules that it becomes."""
