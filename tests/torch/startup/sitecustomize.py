"""Python runs this at the start of each job that a test runs.

PyTorch aborts if Python ends while the autograd thread still wants the GIL, with or without
memshim. A short sleep at exit lets that thread finish.
"""

import atexit
import sys
import time


@atexit.register
def let_autograd_finish():
    if "torch" in sys.modules:
        time.sleep(0.2)
