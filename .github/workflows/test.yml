name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    # Some tests make network namespaces, which needs root and more than a container's usual rights.
    container:
      image: python:${{ matrix.python }}-bookworm
      # Steps run as root there. `--init` reaps the processes that tests kill.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          # The check that installs from a git URL cannot fetch from a shallow clone.
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: bash .ci/run
