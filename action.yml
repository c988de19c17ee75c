name: Crash Lab
description: Runs an agent's scenarios in disposable boxes, and uploads the evidence
inputs:
  scenarios:
    description: Scenario files or directories, one on each line. With none, Crash Lab is only installed.
    default: ""
  command:
    description: test or explore
    default: test
  arguments:
    description: Further arguments, one on each line, such as --depth=2
    default: ""
  package:
    description: A tarball to install, in place of the release that has this action's version
    default: ""
  artifact:
    description: The name under which the reports are uploaded. With none, they are not.
    default: crashlab
  token:
    description: For downloading the release
    default: ${{ github.token }}
outputs:
  verdict:
    description: passed, failed, error, inconclusive, unsupported or skipped
    value: ${{ steps.run.outputs.verdict }}
  reports:
    description: The directory that holds report.html, junit.xml and evidence/
    value: ${{ steps.run.outputs.reports }}
runs:
  using: composite
  # Inputs reach the scripts as variables, so that none is ever read as shell text.
  steps:
    - name: Install Crash Lab
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
        GH_TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/install.sh"'
    - name: Run the scenarios
      id: run
      if: inputs.scenarios != ''
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SCENARIOS: ${{ inputs.scenarios }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run.sh"'
    - name: Upload the reports
      if: always() && steps.run.outputs.reports != '' && inputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
        # A finding needs all of its snapshot to reproduce.
        include-hidden-files: true
