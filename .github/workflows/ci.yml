name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - id: triage
        uses: ./
        continue-on-error: true
        with:
          models: examples/col2im.onnxtxt
      - name: The failing example must fail, and leave its reports
        env:
          EXIT_CODE: ${{ steps.triage.outputs.exit-code }}
          REPORTS: ${{ steps.triage.outputs.reports }}
        run: test "$EXIT_CODE" = 1 && grep -q Col2Im "$REPORTS/report.sarif"
