#!/usr/bin/env bash
# Copies built tools into a prefix, with their manual pages, completions, build rules and examples.
# `make install` and `make dist` run it from the top of the checkout.
set -euo pipefail
(($# > 2)) || { echo "usage: install.sh BINARIES PREFIX TOOL..." >&2; exit 2; }
binaries=$1 prefix=$2 share=$2/share
shift 2

mkdir -p "$prefix/bin" "$prefix/include" "$share"/{kiln,doc/kiln,man/man1} \
  "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
for tool; do
  install -m 755 "$binaries/$tool" "$prefix/bin/"
  "$binaries/$tool" --generate man > "$share/man/man1/$tool.1"
  "$binaries/$tool" --generate bash > "$share/bash-completion/completions/$tool"
  "$binaries/$tool" --generate zsh > "$share/zsh/site-functions/_$tool"
  "$binaries/$tool" --generate fish > "$share/fish/vendor_completions.d/$tool.fish"
done
cp -RL pipelines/. "$share/kiln/"
# GNU make looks for included files here, when the prefix is /usr/local or /usr.
cp pipelines/kiln.mk "$prefix/include/"
cp -R README.md LICENSE-MIT LICENSE-APACHE docs "$share/doc/kiln/"
