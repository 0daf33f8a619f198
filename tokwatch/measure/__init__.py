"""From two commits to samples: builds, worker processes, pairs, and the order in which to take them."""
