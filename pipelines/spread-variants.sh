#!/usr/bin/env bash
# Spreads a table of variants over machines with GNU parallel, and gathers what `kiln --variants` would give.
#
#   spread-variants.sh TABLE FOLDER WORKERS KILN-ARGUMENTS...
#
# WORKERS is parallel's --sshlogin list: `:` is this machine, `2/:` two jobs on it, and `1/big,1/small` one job
# on each of two others. Every worker needs kiln on its PATH, and the sources at the same path from the same
# working folder, as on a shared disk. Results come back over the connection.
set -euo pipefail
(($# > 3)) || { sed -n '2,/^set/s/^# \{0,1\}//p' "$0" >&2; exit 2; }
table=$1 folder=$2 workers=$3
shift 3

# Compiles the rows on stdin, and writes the outputs as a tar archive.
# shellcheck disable=SC2329 # parallel calls it.
compile_rows() {
  local scratch status=0
  scratch=$(mktemp -d)
  kiln "$@" --variants - -o "$scratch" || status=$?
  tar -c -C "$scratch" .
  rm -r "$scratch"
  return "$status"
}
export -f compile_rows

archives=$(mktemp -d)
trap 'rm -r "$archives"' EXIT
status=0
# A row without a label goes by its line number, so that is fixed before the table is cut up.
awk '{ sub(/^\357\273\277/, ""); sub(/\r$/, "") } NF && $1 !~ /^#/ { print ($1 ~ /=/ ? NR " " : "") $0 }' < "$table" |
  parallel --pipe --max-args "${KILN_ROWS_PER_JOB:-200}" --keep-order --sshlogin "$workers" --workdir . \
    --env compile_rows "compile_rows $(printf '%q ' "$@" | sed 's/{/{""/g')" > "$archives/all.tar" || status=1

mkdir -p "$folder"
tar -x --ignore-zeros -f "$archives/all.tar" -C "$folder" --exclude index.tsv
tar -x --ignore-zeros -f "$archives/all.tar" -O ./index.tsv | awk 'NR == 1 { head = $0 } NR == 1 || $0 != head' \
  > "$folder/index.tsv"
exit "$status"
