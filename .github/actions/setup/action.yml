name: Set up tokwatch
description: Install the harness's dependencies, and restore the pinned inputs and earlier builds.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/tokcore/inputs
        key: inputs-${{ hashFiles('benchmarks/inputs/pins.toml') }}
    - uses: actions/cache@v4
      with:
        path: .asv/env/tokwatch/wheels
        key: wheels-${{ github.sha }}
        restore-keys: wheels-
    - run: make inputs
      shell: bash
