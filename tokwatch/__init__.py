"""Judge commits by paired benchmarks, name the culprit, and keep the history."""
