# Tests of programs other than PyTorch.
