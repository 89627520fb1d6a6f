"""Proved core tests, memories and equations for predictive state representations."""

import sys
import warnings

import lazy_loader

if sys.platform == "darwin":
    # Apple's BLAS reports overflows and divisions by zero in products that have none (NumPy issue 28687).
    warnings.filterwarnings("ignore", ".* encountered in matmul", RuntimeWarning, module=r"exactpsr\.")

# `__init__.pyi` lists the public names. Each loads on first use, so a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
