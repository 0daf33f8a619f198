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
    timeout-minutes: 360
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
        timeout-minutes: 10
      - id: pull
        run: .venv/bin/python -m tokwatch pull --create -- "${HUB_DATASET:?Set the repository variable HUB_DATASET}"
        timeout-minutes: 15
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      # This builds and runs the project, so it has no token.
      - id: measure
        run: >-
          .venv/bin/python -m tokwatch backfill --sources-only --shard "$SHARD" --unpushed "$RUNNER_TEMP/unpushed"
          -- "$RANGE"
        timeout-minutes: 310
        env:
          RANGE: ${{ inputs.range }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - id: push
        name: Push what was done, however that ended
        if: always() && steps.pull.outcome == 'success'
        run: if [ -d "$RUNNER_TEMP/unpushed" ]; then .venv/bin/python -m tokwatch push -- "$HUB_DATASET"; fi
        timeout-minutes: 15
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      - name: Leave what could not be pushed to the next night
        if: always() && steps.push.outcome != 'success'
        uses: actions/upload-artifact@v7
        with:
          name: unpushed-${{ github.run_attempt }}-${{ matrix.shard }}
          path: ${{ runner.temp }}/unpushed
          if-no-files-found: ignore
