# This runs a fork's code, so it has no secret and a token that can only read.
# pull-request-comment.yml posts its report.
name: pull request gate

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The checkout is the trial merge, so it has today's harness and suites. The commits measured are named below.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
        timeout-minutes: 10
      - run: .venv/bin/python -m tokwatch gate "$BASE" "$HEAD" --merge-base --markdown "$RUNNER_TEMP/report.md"
        timeout-minutes: 45
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
      - uses: ./.github/actions/report
        if: always()
      - uses: ./.github/actions/keep-builds
        if: ${{ !cancelled() }}
