name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      afresh:
        description: Start afresh, with this commit as the baseline and every reference
        type: boolean
        default: false

permissions: {}

concurrency:
  group: nightly

jobs:
  measure:
    # A fork has no dataset until its owner sets this variable. Run by hand, it says what is missing.
    if: vars.HUB_DATASET != '' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    # The steps' own limits add up to less, so that the record and the report are always handed on.
    timeout-minutes: 180
    permissions:
      actions: read
      contents: read
    outputs:
      # The later jobs may be run again on their own, in a later attempt than the one that made their artifacts.
      attempt: ${{ github.run_attempt }}
      has-page: ${{ steps.page.outcome == 'success' }}
      # The issue and the page are about the default branch.
      is-default: ${{ github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch }}
    steps:
      - uses: actions/checkout@v5
        timeout-minutes: 5
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: setup
        uses: ./.github/actions/setup
        timeout-minutes: 10
      - id: pull
        name: Pull the history, and the records that earlier runs could not push
        run: >-
          .venv/bin/python -m tokwatch nightly --stage pull --from-artifacts
          --hub "${HUB_DATASET:?Set the repository variable HUB_DATASET}"
        timeout-minutes: 15
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
      # This builds and runs the project, so it has no token.
      - id: measure
        name: Gate, record and bisect
        run: >-
          .venv/bin/python -m tokwatch nightly --stage measure --time-limit 7200 ${AFRESH:+--afresh}
          --unpushed "$RUNNER_TEMP/unpushed" --markdown "$RUNNER_TEMP/report.md"
        timeout-minutes: 125
        env:
          # Run again weeks later, it would set aside every night since.
          AFRESH: ${{ inputs.afresh && github.run_attempt == 1 && 'yes' || '' }}
      - id: publish
        name: Push, build the dashboard and report
        if: always() && steps.setup.outcome == 'success'
        run: >-
          .venv/bin/python -m tokwatch nightly --stage publish
          --hub "${HUB_DATASET:?Set the repository variable HUB_DATASET}"
          --unpushed "$RUNNER_TEMP/unpushed" --markdown "$RUNNER_TEMP/report.md"
        timeout-minutes: 15
        env:
          HUB_DATASET: ${{ vars.HUB_DATASET }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      - name: If the push failed, leave this night's record to the next night
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: unpushed-${{ github.run_attempt }}
          path: ${{ runner.temp }}/unpushed
          if-no-files-found: ignore
      - uses: ./.github/actions/report
        if: always()
      - id: page
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          name: github-pages-${{ github.run_attempt }}
          path: site
      - uses: ./.github/actions/keep-builds
        if: ${{ !cancelled() }}

  pages:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.has-page == 'true' && needs.measure.outputs.is-default == 'true' }}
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
        uses: actions/deploy-pages@v5
        with:
          artifact_name: github-pages-${{ needs.measure.outputs.attempt }}

  issue:
    needs: [measure, pages]
    # A job that times out counts as cancelled, and one whose runner is lost has no outputs. Both are reported.
    if: always() && needs.measure.result != 'skipped' && needs.measure.outputs.is-default != 'false'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        continue-on-error: true # A night that left no report is still reported.
        with:
          name: report-${{ needs.measure.outputs.attempt }}
          path: ${{ runner.temp }}
      - run: python3 -m tokwatch notify issue "$RUNNER_TEMP/report.md" --job-result "$RESULT" --pages-result "$PAGES"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          RESULT: ${{ needs.measure.result }}
          PAGES: ${{ needs.pages.result }}
