name: Keep the builds
description: Save the builds for later runs. actions/cache alone would save them only after a pass.

runs:
  using: composite
  steps:
    - uses: actions/cache/save@v5
      with:
        path: .asv/env/tokwatch/wheels
        key: wheels-${{ github.run_id }}-${{ github.run_attempt }}
