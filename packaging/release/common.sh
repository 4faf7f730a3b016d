# shellcheck shell=bash disable=SC2034  # the scripts that source this use the variables
# What the steps of scripts/release share. Those that take an architecture get it as $1.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kubefront/release
compilers=$cache/compilers
# One folder for each third-party component: its `version` and its `files`.
components=$cache/components
# These are compiled for the code that a training run used most, which `profile` holds for each.
# OpenSSL is left out: it gains under 5%, and a profile can turn constant-time code into branches.
trained=(kubefront nghttp2)
profile=$top/build-dist/profile
dist=$top/dist
inventory=$top/build-dist/inventory
version=$(sed -n 's/^project(kubefront VERSION \([0-9.]*\).*/\1/p' "$top/CMakeLists.txt")
# The files of a release are dated by its commit.
SOURCE_DATE_EPOCH=$(git -C "$top" log -1 --format=%ct)
export SOURCE_DATE_EPOCH

fail() {
  echo "release: $*" >&2
  exit 1
}

# run_parts PART...: calls the script's own `check` for each, even after one has failed.
run_parts() {
  local part failed=()
  for part in "$@"; do
    printf '\n==== %s (at %d s)\n' "$part" "$SECONDS"
    check "$part" || failed+=("$part")
  done
  ((${#failed[@]} == 0)) || fail "failed: ${failed[*]}"
  echo "==== All passed (at $SECONDS s)"
}

# from_conda FOLDER ARGUMENT...
from_conda() {
  local conda
  conda=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "the compilers come from conda-forge, so install micromamba, mamba or conda"
  rm -rf "$1"
  "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

debian_apt() { "$top/scripts/debian-apt" "$cache/apt" "$@"; }

# choose_architecture ARCHITECTURE [training]: the second names the build that records a profile.
choose_architecture() {
  architecture=$1 purpose=${2:-}
  case $architecture in
  amd64) processor=x86_64 ;;
  arm64) processor=aarch64 ;;
  *) fail "unknown architecture $1; choose amd64 or arm64" ;;
  esac
  triplet=$processor-conda-linux-gnu
  sysroot=$compilers/$triplet/sysroot
  libraries=$cache/libraries-$architecture
  build=$top/build-dist/$architecture${purpose:+-$purpose}
  toolchain=(--toolchain "$top/packaging/release/toolchain.cmake")
  export PATH=$compilers/bin:$PATH KUBEFRONT_PROCESSOR=$processor KUBEFRONT_SYSROOT=$sysroot
}

# Only the builder's own architecture can be run at speed.
is_trained() { [[ $architecture == amd64 ]]; }

# profile_flags NAME BUILD-FOLDER
profile_flags() {
  is_trained && [[ " ${trained[*]} " == *" $1 "* ]] || return 0
  if [[ $purpose == training ]]; then
    echo "-fprofile-generate=$profile/$1 -fprofile-prefix-path=$2"
  else
    # What the training never ran, such as a failover, is still compiled for speed.
    echo "-fprofile-use=$profile/$1 -fprofile-prefix-path=$2 -fprofile-partial-training" \
      -fprofile-correction -Wno-missing-profile
  fi
}
