name: Check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install LaTeX, which the tables' tests compile with
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends texlive-latex-base texlive-latex-recommended
      - name: Lint, type-check and test
        run: scripts/check --no-skips
      - name: Recompute the leaderboard
        run: .venv/bin/propara-eval leaderboard --check
