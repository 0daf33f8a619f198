"""Readers of the tokenizer formats other than tokenizer.json."""
