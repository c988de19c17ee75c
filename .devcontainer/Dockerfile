FROM debian:12
COPY --from=mambaorg/micromamba:2.0.5 /bin/micromamba /usr/local/bin/
COPY packages.sh /tmp/
RUN bash -ec 'source /tmp/packages.sh; install_missing "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"'
