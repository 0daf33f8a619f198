name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: nightly

jobs:
  measure:
    # A fork has no dataset until its owner sets this variable. Run by hand, it says what is missing.
    if: vars.HUB_DATASET != '' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
    outputs:
      has-page: ${{ steps.page.outcome == 'success' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Pull, gate, bisect, record, push and build the dashboard
        run: >-
          .venv/bin/python -m tokwatch nightly --hub "${HUB_DATASET:?Set the repository variable HUB_DATASET}"
          --markdown "$RUNNER_TEMP/report.md"
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      - uses: ./.github/actions/report
        if: ${{ !cancelled() }}
      - name: Keep the records, in case the push failed
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: records
          path: results/runs
      - id: page
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: site

  issue:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        continue-on-error: true # A night that left no report is still reported.
        with:
          name: report
          path: ${{ runner.temp }}
      - run: python3 -m tokwatch notify issue "$RUNNER_TEMP/report.md" --job-result "$RESULT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          RESULT: ${{ needs.measure.result }}

  pages:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.has-page == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
