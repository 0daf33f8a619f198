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
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: .venv/bin/python -m tokwatch backfill --hub "$HUB_DATASET" --sources-only --shard "$SHARD" -- "$RANGE"
        timeout-minutes: 330
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          RANGE: ${{ inputs.range }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - name: Push what was done before the end
        if: failure() || cancelled()
        run: .venv/bin/python -m tokwatch push "$HUB_DATASET"
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
