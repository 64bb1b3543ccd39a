# See docs/runner.md. Add no trigger that a fork can cause: this runs on your own machine.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Ids of changes to accept. The dashboard is then rebuilt, and no bug runs.
      note:
        description: Why they are accepted

permissions: {}

concurrency: nightly

jobs:
  run:
    if: vars.REPRO_RESULTS != '' && github.ref == 'refs/heads/main'
    runs-on:
      group: mlrepro-gpu
      labels: [self-hosted, linux]
    timeout-minutes: 360
    permissions:
      contents: read
    outputs:
      site: ${{ steps.site.outputs.artifact_id }}
    env:
      RESULTS: ${{ vars.REPRO_RESULTS }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that history lies outside the checkout, which each night wipes
        run: |
          if [[ ! -d $RESULTS || $(realpath "$RESULTS")/ == $(realpath "$GITHUB_WORKSPACE")/* ]]; then
            echo "REPRO_RESULTS must be a folder that exists, outside the checkout" >&2
            exit 2
          fi
      - run: make setup
      - name: Run the catalog
        if: inputs.accept == ''
        env:
          REPRO_WEBHOOK: ${{ secrets.REPRO_WEBHOOK }}
        run: |
          nvidia-smi --list-gpus # or a lost driver would quietly move the night to the CPU
          .venv/bin/repro env prune --days 14
          .venv/bin/repro nightly --results "$RESULTS"
      - name: Accept
        if: inputs.accept != ''
        env:
          IDS: ${{ inputs.accept }}
          NOTE: ${{ inputs.note }}
        run: |
          IFS=', ' read -ra ids <<< "$IDS"
          .venv/bin/repro accept --results "$RESULTS" --note "$NOTE" -- "${ids[@]}"
          .venv/bin/repro report --results "$RESULTS"
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('dashboard/summary.md') != '' }}
        run: cat dashboard/summary.md >> "$GITHUB_STEP_SUMMARY"
      - id: site
        if: ${{ !cancelled() && hashFiles('dashboard/index.html') != '' }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: dashboard
          retention-days: 7

  # A night that fails is the one to publish. The right to do so never reaches the GPU runner.
  publish:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.site != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
