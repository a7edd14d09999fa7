# shellcheck shell=bash
# What the scripts share: finding or installing programs, and a throw-away PostgreSQL.
# Source it from the project's root.

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

has() { PATH=$PATH:/usr/sbin command -v "$1" >/dev/null; }

is_root() { [ "$(id -u)" = 0 ]; }

as_admin() { if is_root; then "$@"; else sudo "$@"; fi; }

# Installs with the system's package manager. Arguments: the Debian, Fedora and Homebrew package lists.
# shellcheck disable=SC2086 # Each list is split into its packages.
install_packages() {
    if has apt-get; then
        say "Installing $1 with apt-get"
        as_admin apt-get update -qq >&2
        as_admin env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $1 >&2
    elif has dnf; then
        say "Installing ${2:-$1} with dnf"
        as_admin dnf install -y -q ${2:-$1} >&2
    elif has brew; then
        say "Installing ${3:-$1} with Homebrew"
        brew install ${3:-$1} >&2
    else
        die "please install $1, then run this again"
    fi
}

# Installs each of these programs that is missing, from the package of the same name.
need() {
    local program
    for program; do has "$program" || install_packages "$program"; done
}

need_cargo() { has cargo || die "cargo is missing; install Rust with rustup"; }

need_mingw() { has x86_64-w64-mingw32-gcc || install_packages gcc-mingw-w64-x86-64 mingw64-gcc mingw-w64; }

# Prints the directory of PostgreSQL's server programs, or fails.
find_postgres() {
    local directory
    for directory in "$(pg_config --bindir 2>/dev/null)" /usr/lib/postgresql/*/bin /usr/pgsql-*/bin \
        {/opt/homebrew,/usr/local}/opt/postgresql*/bin /usr/bin; do
        if [ -x "$directory/initdb" ] && [ -x "$directory/psql" ]; then
            echo "$directory"
            return
        fi
    done
    say "PostgreSQL's server programs were not found"
    return 1
}

need_postgres() {
    find_postgres || {
        install_packages postgresql "postgresql-server postgresql-contrib" postgresql@17 && find_postgres
    }
}

# Prints where downloaded tools are kept. Root's must be readable by the user that runs PostgreSQL.
tool_cache() {
    if is_root; then echo /var/cache/mcp-postgresql; else echo "${XDG_CACHE_HOME:-$HOME/.cache}/mcp-postgresql"; fi
}

# Installs packages into a directory of their own, once, and prints it.
# Arguments: conda, npm or pip; then the packages, which also name the directory.
tool_directory() {
    local prefix
    prefix=$(tool_cache)/$1-$(printf '%s\n' "$@" | cksum | cut -d' ' -f1)
    if [ ! -e "$prefix/.complete" ]; then
        say "Installing ${*:2} with $1"
        rm -rf "$prefix"
        "install_with_$1" "$prefix" "${@:2}" >&2 && touch "$prefix/.complete" || return
    fi
    echo "$prefix"
}

# Prints the directory of this version's programs, from conda-forge.
conda_postgres() {
    local prefix
    prefix=$(tool_directory conda "postgresql=$1" tzdata) && echo "$prefix/bin"
}

install_with_conda() {
    has micromamba || die "please install micromamba, then run this again"
    micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}"
}

install_with_npm() { mkdir -p "$1" && npm install --silent --no-audit --no-fund --prefix "$@"; }

install_with_pip() {
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv python3 python
    python3 -m venv "$1" && "$1/bin/pip" install -q "${@:2}"
}

# Prints the directory of a Python that has the official MCP client, and of its linters.
python_tools() {
    local tools
    tools=$(tool_directory pip mcp==2.4.1 ruff==0.17.8 mypy==2.5.0) && echo "$tools/bin"
}

# Starts a PostgreSQL in $scratch that goes away with this shell, and points PG_* and psql at it, and at nothing else.
start_postgres() {
    postgres_bin=$(need_postgres)
    unset DATABASE_URL "${!PG@}"
    scratch=$(mktemp -d /tmp/mcp-pg-XXXXXX)
    export PG_UNDO_DIR=$scratch/undo
    trap stop_postgres EXIT
    trap 'exit 130' INT TERM HUP
    if is_root; then chown nobody "$scratch"; fi
    as_server initdb -D data -U postgres -A trust -E UTF8 --locale=C -N >/dev/null
    # A port that is taken makes the start fail, so another is tried.
    for _ in 1 2 3 4 5; do
        export PG_PORT=$((20000 + RANDOM % 12000)) PG_HOST=127.0.0.1
        as_server pg_ctl start -D data -w -l log \
            -o "-p $PG_PORT -h $PG_HOST -k $scratch -c fsync=off -c timezone=UTC" >/dev/null && return
    done
    die "PostgreSQL did not start: $(cat "$scratch/log")"
}

stop_postgres() {
    as_server pg_ctl stop -D data -m immediate >/dev/null 2>&1 || true
    rm -rf "$scratch"
}

# Runs one of PostgreSQL's programs, which refuse to run as root.
as_server() {
    local command=("$postgres_bin/$1" "${@:2}")
    if is_root; then command=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "${command[@]}"); fi
    (cd "$scratch" && "${command[@]}")
}

run_psql() { "$postgres_bin/psql" -Xq -v ON_ERROR_STOP=1 -h "$scratch" -p "$PG_PORT" -U postgres "$@"; }

# Prints a member of Cargo.toml's [package] table.
package_field() { sed -n "/^\[package\]/,/^$/s/^$1 = \"\(.*\)\"$/\1/p" Cargo.toml; }

# A platform is linux, windows or macos, then -x86_64 or -aarch64.
program_suffix() { if [[ $1 == windows-* ]]; then echo .exe; fi; }

dist_binary() { echo "dist/mcp-postgresql-$(package_field version)-$1$(program_suffix "$1")"; }

# Builds the optimised binary for this machine, and prints its path.
build_release() {
    need_cargo
    cargo build --quiet --locked --release >&2 && echo "${CARGO_TARGET_DIR:-target}/release/mcp-postgresql"
}
