"""The asv suites, one file a group. docs/cases.md describes them."""
