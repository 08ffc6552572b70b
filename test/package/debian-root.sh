#!/bin/bash
# Makes a minimal Debian root in the folder $1, with the Node binary $2, from the mirror that this machine's apt uses.
set -euo pipefail

suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $suite" 'Component: main' | sed -n 1p)
[[ $mirror ]] || { echo "apt has no source for $suite main." >&2; exit 1; }
proxy=
eval "$(apt-config shell proxy Acquire::http::Proxy)"

mmdebstrap --quiet --variant=minbase --include=systemd --dpkgopt=force-unsafe-io \
  ${proxy:+"--aptopt=Acquire::http::Proxy \"$proxy\";"} "$suite" "$1" "deb $mirror $suite main"
install -m 755 "$2" "$1/usr/local/bin/node"
