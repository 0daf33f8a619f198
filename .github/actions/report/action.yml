name: Hand on the report
description: Show report.md as the job's summary, and keep it for the job that posts it.

runs:
  using: composite
  steps:
    - run: cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      shell: bash
    - uses: actions/upload-artifact@v4
      with:
        name: report
        path: ${{ runner.temp }}/report.md
        overwrite: true
