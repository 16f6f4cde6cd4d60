#!/usr/bin/env bash
# Applies each sed command alone to edits.ron, and shows the first line that the verifier says.
for edit; do
  grep -v '^//' edits.ron | sed "$edit" | kopt -O0 --message-format short 2>&1 | sed -n 1p
done
