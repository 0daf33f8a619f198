"""Converters from other tokenizer formats to the content of a tokenizer.json."""
