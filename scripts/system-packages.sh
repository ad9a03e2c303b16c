#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing: as root, itself; otherwise it prints how.
# Usage: system-packages.sh PYTHON [compiler]
set -eu

python=$1
missing=""
blocking=""

need() { missing="$missing $1"; }
must_have() { need "$1"; blocking=yes; }

libraries=$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p 2>/dev/null || true)
has_library() { case "$libraries" in *"$1 "*) return 0 ;; *) return 1 ;; esac; }

if [ -n "$libraries" ]; then
    # Qt does not load without these, even with no display.
    for pair in libEGL.so.1:libegl1 libGL.so.1:libgl1 libdbus-1.so.3:libdbus-1-3 \
        libfontconfig.so.1:libfontconfig1 libglib-2.0.so.0:libglib2.0-0 \
        libxkbcommon.so.0:libxkbcommon0; do
        has_library "${pair%:*}" || must_have "${pair#*:}"
    done
    # A window needs these on X11 and on Wayland.
    for pair in libX11-xcb.so.1:libx11-xcb1 libxcb-cursor.so.0:libxcb-cursor0 \
        libxcb-icccm.so.4:libxcb-icccm4 libxcb-image.so.0:libxcb-image0 \
        libxcb-keysyms.so.1:libxcb-keysyms1 libxcb-randr.so.0:libxcb-randr0 \
        libxcb-render-util.so.0:libxcb-render-util0 libxcb-shape.so.0:libxcb-shape0 \
        libxcb-shm.so.0:libxcb-shm0 libxcb-sync.so.1:libxcb-sync1 libxcb-util.so.1:libxcb-util1 \
        libxcb-xfixes.so.0:libxcb-xfixes0 libxcb-xkb.so.1:libxcb-xkb1 \
        libxkbcommon-x11.so.0:libxkbcommon-x11-0 libwayland-client.so.0:libwayland-client0 \
        libwayland-cursor.so.0:libwayland-cursor0; do
        has_library "${pair%:*}" || need "${pair#*:}"
    done
    [ -n "$(find /usr/share/fonts -name '*.[ot]t[fc]' -print -quit 2>/dev/null)" ] ||
        need fonts-dejavu-core
fi

"$python" -c 'import ensurepip' 2>/dev/null ||
    must_have "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"

# The tests compile a stand-in for the GPU driver.
if [ "${2:-}" = compiler ] && ! echo '#include <stdio.h>' | cc -E - >/dev/null 2>&1; then
    must_have "gcc libc6-dev"
fi

[ -n "$missing" ] || exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
    echo "Some system packages are missing. Install them with:" >&2
    echo "  sudo apt-get update && sudo apt-get install -y$missing" >&2
    [ -z "$blocking" ]
fi
