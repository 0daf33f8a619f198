name: Hand on the report
description: Show report.md as the job's summary, and keep it for the job that posts it.

runs:
  using: composite
  steps:
    - run: |
        [ -f "$RUNNER_TEMP/report.md" ] || echo "### COULD NOT JUDGE: the run ended without a report" > "$RUNNER_TEMP/report.md"
        cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      shell: bash
    # Artifacts outlive an attempt. Under one name, an earlier attempt's report could pass for this one's.
    - uses: actions/upload-artifact@v7
      with:
        name: report-${{ github.run_attempt }}
        path: ${{ runner.temp }}/report.md
