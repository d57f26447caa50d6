# Unpacking Debian's packages beside the system's, of any release, without installing them.
# shellcheck shell=bash

# apt_aside FOLDER ARGUMENT...: apt-get, with lists of its own and as if nothing were installed.
apt_aside() {
    apt-get -qq -o "Dir::Etc::SourceList=$1/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o "Dir::Cache=$1/apt" -o "Dir::State=$1/apt" -o "Dir::State::status=$1/apt/status" \
        -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# unpack_packages FOLDER ARGUMENT...: fills it with what apt-get fetches with those arguments.
unpack_packages() {
    local into=$1 mirror suite package
    has apt-get || die "this needs Debian's apt-get"
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' | sed -n 1p)
    [[ -n $mirror ]] || die "apt knows no mirror of Debian; run apt-get update"
    rm -rf "$into"
    mkdir -p "$into"/apt/{lists,archives}/partial
    touch "$into/apt/status"
    for suite in bookworm trixie trixie-backports; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$into/apt/sources.list"
    apt_aside "$into" update
    (cd "$into/apt/archives" && apt_aside "$into" "${@:2}" >/dev/null)
    for package in "$into"/apt/archives/*.deb; do dpkg -x "$package" "$into"; done
    rm -r "$into/apt"
    touch "$into/.complete"
}
