"""Showing a run: for a terminal, as Markdown, as JSON and as bencher lines. Nothing here decides anything."""
