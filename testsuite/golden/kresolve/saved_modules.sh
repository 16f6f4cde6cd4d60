#!/usr/bin/env bash
# `-M` finds what `kparse` has saved, which needs no source beside it.
# RUN: ./%s %t
set -eu
cd "$1"
cp -r "$CHECKOUT/pipelines/examples/material/." .
kiln material.nzsl -M modules -o expected.spv --reflect expected.json
mkdir saved
kparse -b --strip modules/Lighting.nzsl -o saved/Lighting.kir
kparse modules/Color.nzsl -o saved/Color.ron
rm -r modules

kparse material.nzsl | kresolve -M saved | kopt | kgen-spirv --reflect found.json | cmp - expected.spv
cmp found.json expected.json

# A source could appear in the folder, and would then count.
kiln material.nzsl -M saved -o found.spv --depfile found.d
cmp found.spv expected.spv
head -n 1 found.d

# A build may write its IR there again and again.
kiln material.nzsl -M saved -o saved/material.kir
kiln material.nzsl -M saved -o saved/material.kir --depfile found.d
head -n 1 found.d

# Stripped, a module has no text, but its places stay.
printf '[nzsl_version("1.1")] module Secret; // A trade secret.\n/* Größe */ [export] const Size = Missing;\n' > secret.nzsl
kparse -b --strip secret.nzsl -o saved/secret.kir
grep -c 'trade secret' saved/secret.kir || true
echo '[nzsl_version("1.1")] module; import Secret;' > user.nzsl
for modules in secret.nzsl saved; do
  kiln user.nzsl -M $modules --emit spirv --message-format short || true
done
