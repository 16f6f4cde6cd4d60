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

fail() {
  echo "spread-variants.sh: $1" >&2
  exit 1
}

for input in "$table" "$@"; do
  [[ ! $input -ef $folder/index.tsv ]] || fail "writing $folder/index.tsv would destroy the input $input"
done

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

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
# A row without a label goes by its line number, so that is fixed before the table is cut up.
awk '{ sub(/^\357\273\277/, ""); sub(/\r$/, "") } NF && $1 !~ /^#/ { print ($1 ~ /=/ ? NR " " : "") $0 }' \
  < "$table" > "$work/rows"
[[ -s $work/rows ]] || fail "$table has no rows"
# Each worker sees only its own share.
repeated=$(awk 'seen[$1]++ { print $1; exit }' "$work/rows")
[[ -z $repeated ]] || fail "two rows have the label $repeated"

status=0
parallel --pipe --max-args "${KILN_ROWS_PER_JOB:-200}" --keep-order --sshlogin "$workers" --workdir . \
  --env compile_rows "compile_rows $(printf '%q ' "$@" | sed 's/{/{""/g')" \
  < "$work/rows" > "$work/all.tar" || status=1

# A worker that could not read the sources or its rows has no index, and then the folder stays as it was.
{ tar -x --ignore-zeros -f "$work/all.tar" -O ./index.tsv 2> /dev/null || true; } |
  awk 'NR == 1 { head = $0 } NR == 1 || $0 != head' > "$work/index.tsv"
(($(wc -l < "$work/index.tsv") == $(wc -l < "$work/rows") + 1)) || fail "not every row was tried, so $folder is unchanged"

mkdir -p "$folder"
tar -x --ignore-zeros --no-overwrite-dir -f "$work/all.tar" -C "$folder" --exclude index.tsv
cat "$work/index.tsv" > "$folder/index.tsv"
exit "$status"
