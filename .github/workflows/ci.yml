name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, run: .ci/run }
          - { runner: ubuntu-24.04, run: ./dev toolchain clang }
          - { runner: ubuntu-24.04, run: ./dev toolchain conda }
          - { runner: ubuntu-24.04-arm, run: ./dev test }
    name: ${{ matrix.run }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    # The tests make namespaces and cgroups, as root and as an ordinary user.
    container:
      image: debian:12
      options: --privileged --init
    env:
      CCACHE_DIR: /var/cache/crashlab-ccache
    steps:
      - run: apt-get update -qq && apt-get install -y -q --no-install-recommends ca-certificates git procps
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Allow user namespaces on this disposable runner
        run: sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ strategy.job-index }}-${{ github.sha }}
          restore-keys: ccache-${{ strategy.job-index }}-
      - run: ${{ matrix.run }}

  # Built on the oldest system that they are for.
  package:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    container: debian:12
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: build/packages/crashlab*
          if-no-files-found: error

  # As users meet them: on Ubuntu, without root, under AppArmor's restriction.
  try-packages:
    needs: package
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: packages
      - name: Try the .deb
        run: |
          sudo apt-get install -y --no-install-recommends ./packages/*.deb
          /usr/bin/crashlab explore builtin:refund-fixed --format text
          mv packages/*.tar.gz crashlab.tar.gz
      - name: Try the tarball, through the action
        uses: ./
        with:
          package: crashlab.tar.gz
          command: explore
          scenarios: builtin:refund-fixed
          artifact: reports-${{ matrix.runner }}
