"""The hot loops, in Cython's pure-Python mode. docs/architecture.md explains how they fit together."""
