# This can write, so it runs only the default branch's code, and treats the report as text.
name: pull request comment

on:
  workflow_run:
    workflows: [pull request gate]
    types: [completed]

permissions: {}

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        continue-on-error: true # A run that left no report still replaces the last comment.
        with:
          name: report
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: python3 -m tokwatch notify comment "$RUNNER_TEMP/untrusted/report.md"
        env:
          GITHUB_TOKEN: ${{ github.token }}
