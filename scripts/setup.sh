# Shared by the scripts in this folder: installing what is missing, and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

source "$root/scripts/toolchain.sh"

say() { echo "vkern: $*" >&2; }

die() {
    say "$*"
    exit 1
}

has() { command -v "$1" >/dev/null; }

has_header() { has cc && printf '#include <%s>\n' "$1" | cc -E -x c - >/dev/null 2>&1; }

has_python_headers() {
    [[ -f $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h ]]
}

# Takes Debian's names for the packages.
install_packages() {
    (($#)) || return 0
    has apt-get || die "please install your system's packages for: $* (these are Debian's names)"
    local as_root=()
    if (($(id -u))); then
        has sudo || die "please run as root: apt-get install $*"
        as_root=(sudo)
    fi
    say "installing $*"
    "${as_root[@]}" apt-get update -qq || say "could not refresh the package lists; trying anyway"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Installs what the build lacks, together with any packages given.
install_build_tools() {
    local missing=("$@")
    has_header stdio.h || missing+=(gcc libc6-dev)
    has cmake || missing+=(cmake)
    has make || missing+=(make)
    has_header sqlite3.h || missing+=(libsqlite3-dev)
    has_header cjson/cJSON.h || missing+=(libcjson-dev)
    install_packages "${missing[@]}"
    choose_toolchain
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    cmake -S "$root" -B "$1" --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF \
        -DCMAKE_TARGET_MESSAGES=OFF "-DVKERN_SHADER_CACHE=$root/.toolchain/shaders" \
        "${toolchain_options[@]}" "${@:2}" >/dev/null
}

# build FOLDER [CMAKE OPTION...]
build() {
    say "building in $1"
    configure "$@"
    cmake --build "$1" --parallel "$(getconf _NPROCESSORS_ONLN)" >&2
}

# ensure_device FOLDER: where Vulkan finds no device, installs the loader and Mesa's drivers.
ensure_device() {
    "$1/vktune" --list >/dev/null 2>&1 && return
    say "Vulkan finds no device. Mesa drives AMD and Intel GPUs, and with lavapipe the CPU."
    install_packages libvulkan1 mesa-vulkan-drivers
    "$1/vktune" --list >/dev/null
}

# ensure_venv REQUIREMENTS: sets $python to the project's own, with those packages.
ensure_venv() {
    python=$root/.venv/bin/python
    if [[ ! -x $root/.venv/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
        python3 -m venv "$root/.venv"
    fi
    say "installing the Python packages of ${1#"$root"/} in .venv"
    "$python" -m pip install --quiet --disable-pip-version-check -r "$1"
}
