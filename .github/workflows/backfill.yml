name: backfill

on:
  workflow_dispatch:
    inputs:
      range:
        description: The commits to measure, such as v1.0..HEAD
        required: true

permissions:
  contents: read

concurrency:
  group: backfill

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    env:
      HUB_DATASET: ${{ vars.HUB_DATASET }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
      # Pushing first makes the dataset if this is its first use.
      - run: .venv/bin/python -m tokwatch push "$HUB_DATASET" && .venv/bin/python -m tokwatch pull "$HUB_DATASET"
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      # Old commits are built and run here, without the token. What is done by the time-out is still pushed.
      - run: .venv/bin/python -m tokwatch backfill --sources-only --shard "$SHARD" -- "$RANGE"
        timeout-minutes: 330
        env:
          RANGE: ${{ inputs.range }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - run: .venv/bin/python -m tokwatch push "$HUB_DATASET"
        if: always()
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
