"""Searches in plain floating point. A bad guess here costs a verdict of "undecided", never a wrong one."""
