# shellcheck shell=bash
# The set-up that run, test, bench and CI share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s\n' "$*" >&2; }

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

# install_packages NAME...: installs those of these Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt. If the build fails, install its equivalents of: $*"
        return
    fi
    local package missing=() available=() as_root=()
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
            return 1
        fi
        as_root=(sudo)
    fi
    say "Installing with apt: ${missing[*]}"
    # One unreachable source fails the update, which may not matter.
    "${as_root[@]}" apt-get update -qq >&2 || true
    # Another release may lack a package. Meson then names what the build cannot do without.
    for package in "${missing[@]}"; do
        if apt-cache show "$package" >/dev/null 2>&1; then
            available+=("$package")
        else
            say "apt has no $package; going on without it."
        fi
    done
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${available[@]}" </dev/null
}

# require LIST...: installs what is missing from these lists in scripts/packages/.
require() {
    local list packages
    mapfile -t packages < <(for list; do grep '^[a-z]' "$root/scripts/packages/$list.txt"; done | sort -u)
    install_packages "${packages[@]}"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || say "$output"
    return "$status"
}

# configure DIRECTORY [OPTION...]: sets up a build directory, or applies the options to one.
configure() {
    local directory=$1 again=()
    shift
    [[ -f $directory/build.ninja ]] && again=(--reconfigure)
    quietly meson setup "${again[@]}" "$@" "$directory" "$root"
}

# compile DIRECTORY [TARGET...]: builds, with progress if somebody is watching.
compile() {
    if [[ -t 2 ]]; then ninja -C "$@" >&2; else quietly ninja -C "$@"; fi
}

# check_steps KIND NAME...: exits unless each NAME has a function KIND_NAME.
check_steps() {
    local kind=$1 name
    for name in "${@:2}"; do
        declare -F "${kind}_$name" >/dev/null && continue
        say "No $kind is called '$name'. There are: $(compgen -A function "${kind}_" | sed "s/^${kind}_//" | xargs)"
        exit 2
    done
}

# run_steps KIND NAME...: runs each KIND_NAME, prints a summary and sets failed_steps.
run_steps() {
    local kind=$1 name began status verdict summary=()
    failed_steps=0
    for name in "${@:2}"; do
        say "== $name"
        began=$SECONDS
        # A subshell that is tested with `if` or `||` would ignore `set -e`.
        set +e
        (
            set -e
            "${kind}_$name"
        )
        status=$?
        set -e
        verdict=ok
        if ((status != 0)); then verdict=FAILED failed_steps=$((failed_steps + 1)); fi
        summary+=("$(printf '%-9s %-6s %4d s' "$name" "$verdict" $((SECONDS - began)))")
    done
    printf '%s\n' "" "${summary[@]}"
}
