"""Proved core tests, memories and equations for predictive state representations."""

import lazy_loader

# `__init__.pyi` lists the public names. Each loads on first use, so a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
