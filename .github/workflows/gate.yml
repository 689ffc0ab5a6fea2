# Gates this repository's prompts, on its synthetic notes. For real notes, see docs/choosing.md.
name: Prompt gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.ollama/models
            ~/.local/share/cartella
          key: ollama-${{ hashFiles('fixtures/models.toml', 'src/cartella/models/servers/ollama/install.py') }}
      - run: make gate
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('reports/out/gate.md') != '' }}
        run: cat reports/out/gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: reports/out/
