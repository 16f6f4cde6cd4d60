#!/bin/bash
# Usage: draw.sh DEVICES [KRUN FLAGS...]
# Shows the target's floats, top row first, once for all the devices that agree.
set -euo pipefail
for device in $1; do
    krun "${@:2}" --device "$device" --texture color=rgba16float --show color --message-format short 2>&1
done | sed 's/-0\.0\([],]\)/0.0\1/g' | uniq -c
