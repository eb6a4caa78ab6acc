# Tests on older releases of PyTorch.
