#!/bin/sh
# Make sure of the system packages that the tests need. Root on Debian installs them; anyone else is told.
set -eu

missing=
have() { command -v "$1" >/dev/null; }
need() { have "$1" || { shift; missing="$missing $*"; }; }
# A compiler that cannot find a file prints its name unchanged.
need_library() { [ -f "$("$1" -print-file-name="$2" 2>/dev/null)" ] || missing="$missing $3"; }

need g++ build-essential
need git git
need xz xz-utils
need cmake cmake
need ccache ccache
need node nodejs
need npm npm
need chromium chromium
need qemu-arm qemu-user
need qemu-system-riscv32 qemu-system-misc
need arm-none-eabi-gcc gcc-arm-none-eabi
need_library arm-none-eabi-gcc libc.a libnewlib-arm-none-eabi
need_library arm-none-eabi-gcc libstdc++.a libstdc++-arm-none-eabi-newlib
need riscv64-unknown-elf-gcc gcc-riscv64-unknown-elf
need_library riscv64-unknown-elf-gcc picolibc.specs picolibc-riscv64-unknown-elf

# The rig fetches MicroPython's source from the mirror that apt's lists name.
if [ -z "$missing" ] && have apt-get && [ -n "$(apt-get indextargets 'Label: Debian')" ]; then
    exit 0
fi

if ! have apt-get || [ "$(id -u)" != 0 ]; then
    echo "The tests need Debian 12 or later. There, run as root:" >&2
    echo "  apt-get update${missing:+ && apt-get install --no-install-recommends$missing}" >&2
    exit 1
fi

echo "Installing system packages:$missing" >&2
apt-get update -qq || echo "Some of apt's sources did not answer; going on with the others" >&2
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io debian-archive-keyring $missing >/dev/null
