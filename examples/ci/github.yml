# Copy to .github/workflows/tensorrt.yml. OWNER is the account that holds your copy of trt-triage.
name: TensorRT
on: [pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      # Your export step goes here, unless the models are in the repository.
      - id: triage
        uses: OWNER/trt-triage@main
        with:
          models: models/
          args: --target jetpack-6.2
          upload-sarif: true
      - if: ${{ !cancelled() && steps.triage.outputs.reports }}
        uses: actions/upload-artifact@v4
        with:
          name: trt-triage
          path: ${{ steps.triage.outputs.reports }}
