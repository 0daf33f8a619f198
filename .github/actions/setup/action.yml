name: Set up tokwatch
description: Install the harness's dependencies, and restore the pinned inputs and earlier builds.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - id: inputs
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/tokcore/inputs
        key: inputs-${{ hashFiles('benchmarks/inputs/pins.toml') }}
    - uses: actions/cache/restore@v5
      with:
        path: .asv/env/tokwatch/wheels
        key: wheels-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: wheels-
    - run: make inputs
      shell: bash
    - if: steps.inputs.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/tokcore/inputs
        key: ${{ steps.inputs.outputs.cache-primary-key }}
