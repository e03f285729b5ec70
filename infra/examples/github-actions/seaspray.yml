# Copy this to .github/workflows/ in the repository of your tree, whose package.json depends on the release of
# Seaspray that is deployed. main.tf, beside this file, makes the login and prints the three variables.
name: Seaspray

on:
  pull_request:
  push:
    branches: [main]
  # Nothing in the cloud fetches git remotes, so their new commits come with this. Remove it if you have none.
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read

jobs:
  # It has no credentials and touches no host, so it is safe on anybody's pull request.
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: npx --no-install seaspray check

  push:
    if: github.event_name == 'push' || github.event_name == 'schedule'
    needs: check
    runs-on: ubuntu-24.04
    # One at a time, so that two merges never race.
    concurrency: seaspray-push
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          # With the whole history, push can refuse to replace a newer commit, as when an old run is started again.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.SEASPRAY_IDENTITY_PROVIDER }}
          service_account: ${{ vars.SEASPRAY_SERVICE_ACCOUNT }}
      # With --if-new, the timer does not undo a rollback, or try again what the canaries have failed.
      - run: npx --no-install seaspray push --project "$PROJECT" ${TIMED:+--if-new}
        env:
          TIMED: ${{ github.event_name == 'schedule' && 'yes' || '' }}
          PROJECT: ${{ vars.SEASPRAY_PROJECT }}
