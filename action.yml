name: mlrepro
description: Judge a checkout as the fix of known bugs, and write the verdicts to the job summary.

inputs:
  bugs:
    description: The bugs' ids, parted by spaces.
    required: true
  fix:
    description: The checkout to judge, or a patch, a wheel or a requirement.
    default: .
  catalog:
    description: A folder with configs/ and repros/ of your own.
    default: ""
  arguments:
    description: More for `repro run`, one on each line, such as --fail-on-slowdown=10 or dtype=bfloat16.
    default: ""

outputs:
  results:
    description: The folder with the records and logs.
    value: ${{ steps.judge.outputs.results }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - id: judge
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        BUGS: ${{ inputs.bugs }}
        FIX: ${{ inputs.fix }}
        CATALOG: ${{ inputs.catalog }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: bash "$GITHUB_ACTION_PATH/.ci/action"
