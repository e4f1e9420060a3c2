name: trt-triage
description: Fail the build when an ONNX model does not convert to TensorRT, and say why. Needs no GPU.
branding:
  icon: check-circle
  color: green

inputs:
  models:
    description: Models, folders or globs, one a line.
    required: true
  args:
    description: More flags for `trt-triage check`, quoted as in a shell.
    default: ""
  upload-sarif:
    description: Send the findings to code scanning. Needs the permission `security-events` set to `write`.
    default: "false"
  cache:
    description: Keep results between runs, so that unchanged models are not built again.
    default: "true"

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 wrong usage or a broken environment, 3 inconclusive.
    value: ${{ steps.check.outputs.exit-code }}
  reports:
    description: The folder that holds report.json, report.html, report.md, report.sarif and report.xml.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install trt-triage
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/trt-triage-venv"
        "$RUNNER_TEMP/trt-triage-venv/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"

    - if: inputs.cache == 'true'
      id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/trt-triage-cache
        key: trt-triage-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: trt-triage-${{ github.job }}-${{ strategy.job-index }}-

    - name: Check the models
      id: check
      shell: bash
      env:
        MODELS: ${{ inputs.models }}
        ARGS: ${{ inputs.args }}
        XDG_CACHE_HOME: ${{ runner.temp }}/trt-triage-cache
      run: |
        "$RUNNER_TEMP/trt-triage-venv/bin/python" "$GITHUB_ACTION_PATH/action/run.py"

    - if: ${{ !cancelled() && inputs.cache == 'true' && steps.check.outputs.reports }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/trt-triage-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.check.outputs.reports }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.reports }}/report.sarif
        category: trt-triage-${{ github.job }}-${{ strategy.job-index }}
