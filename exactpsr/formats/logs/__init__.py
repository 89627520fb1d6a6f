"""Logs of episodes, from files and from Python objects."""
