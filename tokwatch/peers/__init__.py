"""Racing tokcore against other tokenizers. docs/peers.md gives the method."""
