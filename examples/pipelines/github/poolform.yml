# Save as .github/workflows/poolform.yml in a repository whose HCL is in nodes/.
#
# Secrets, each the text of a kubeconfig, in environments that only the default branch may use:
#   cluster-read   KUBECONFIG_TEXT with the role poolform-plan
#   cluster-write  KUBECONFIG_TEXT with the role poolform-apply
name: poolform

on:
  pull_request:
    paths: ["nodes/**"]
  push:
    branches: [main]
    paths: ["nodes/**"]
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions: {}

env:
  POOLFORM_VERSION: latest # pin a tag or a commit
  GH_TOKEN: ${{ github.token }}

jobs:
  # A pull request is planned against the newest snapshot, with no cluster credentials.
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - name: Install poolform
        run: go install "github.com/poolform/poolform/cmd/poolform@$POOLFORM_VERSION"
      - name: Fetch the snapshot
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=snapshot" \
            --jq '[.artifacts[].workflow_run | select(.head_branch == "main")][0].id')
          gh run download "$run" --name snapshot --dir "$RUNNER_TEMP/snapshot"
      - name: Plan
        env:
          NUMBER: ${{ github.event.number }}
        run: |
          code=0
          poolform -C nodes plan --snapshot "$RUNNER_TEMP/snapshot" -o markdown --annotate github \
            --approval approval.json >plan.md || code=$?
          if [ -s plan.md ]; then
            gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
          fi
          exit "$code"
      # The approval holds the plan's outcome and digests, and no contents.
      - uses: actions/upload-artifact@v4
        with:
          name: approval-${{ github.event.pull_request.head.sha }}
          path: approval.json

  # A merge applies the checked-out HCL, and refuses any other outcome than the one that was reviewed.
  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: cluster-write
    concurrency: {group: poolform-apply, cancel-in-progress: false}
    timeout-minutes: 360
    permissions:
      actions: read
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - name: Install poolform
        run: go install "github.com/poolform/poolform/cmd/poolform@$POOLFORM_VERSION"
      - name: Fetch the approval
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha')
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=approval-$head" --jq '.artifacts[0].workflow_run.id')
          gh run download "$run" --name "approval-$head" --dir "$RUNNER_TEMP"
      - name: Apply
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_TEXT }}
        # --until stops between waves before the job's own limit. Run the job again to go on.
        run: |
          (umask 077 && printenv KUBECONFIG_TEXT >"$RUNNER_TEMP/kubeconfig")
          exec poolform -C nodes apply --approval "$RUNNER_TEMP/approval.json" --kubeconfig "$RUNNER_TEMP/kubeconfig" --until 5h

  # Every hour: take a new snapshot, and fail if the cluster has drifted.
  drift:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: cluster-read
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - name: Install poolform
        run: go install "github.com/poolform/poolform/cmd/poolform@$POOLFORM_VERSION"
      - name: Take a snapshot
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_TEXT }}
        run: |
          (umask 077 && printenv KUBECONFIG_TEXT >"$RUNNER_TEMP/kubeconfig")
          poolform snapshot --kubeconfig "$RUNNER_TEMP/kubeconfig" --into "$RUNNER_TEMP/snapshot"
      - uses: actions/upload-artifact@v4
        with:
          name: snapshot
          path: ${{ runner.temp }}/snapshot
          retention-days: 7
      - name: Check for drift
        run: poolform -C nodes status --kubeconfig "$RUNNER_TEMP/kubeconfig" --detailed-exitcode
