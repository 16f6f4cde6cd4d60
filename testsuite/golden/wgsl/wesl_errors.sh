# RUN: cd %t; mkdir -p lib/deep; printf 'fn shade() -> f32 { return 1u; }\nprivate const secret = 1;\n@if(Fast) const quick = 1;\nimport::x;' > lib/broken.wesl; head -3 lib/broken.wesl > lib/light.wesl; echo 'const_assert false; const k = 1;' > lib/checked.wgsl; echo 'import super::ring::x;' > lib/ring.wesl
# An error names the file that has it.
# RUN: cd %t; echo 'fn f() -> f32 { return lib::light::shade(); }' > a.wesl; kiln a.wesl -M lib=lib --emit ir
# RUN: cd %t; echo 'const a = lib::broken::shade;' > a.wesl; kiln a.wesl -M lib=lib --emit ir
# RUN: cd %t; echo 'const a = lib::checked::k;' > a.wesl; kiln a.wesl -M lib=lib --emit ir --message-format short
# Paths that lead nowhere.
# RUN: cd %t; for path in lib::ligth::shade lib::light::shad lib::light::secret lib::light::quick lib::ring::x lob::light::shade constants::Size; do echo "const a = $path;" > a.wesl; kiln a.wesl -M lib=lib --emit ir --message-format short; done
# RUN: cd %t; echo 'const a = lib::light::shade;' > a.wesl; kiln a.wesl --emit ir --message-format short
# RUN: cd %t; echo 'const a = super::super::super::x;' > lib/deep/b.wesl; kiln lib/deep/b.wesl -M lib=lib --emit ir --message-format short
# RUN: cd %t; echo 'import lib::light::shade; fn shade() {}' > a.wesl; kiln a.wesl -M lib=lib --emit ir --message-format short
# RUN: cd %t; kiln a.wesl -M lib=absent --emit ir
# Conditions and flags.
# RUN: cd %t; for line in '@else const a = 1;' '@if(1 + 1) const a = 1;' '@if(A) @if(B) const a = 1;' 'fn f() @if(A) {}'; do echo "$line" > a.wesl; kiln a.wesl --emit ir --message-format short; done
# RUN: cd %t; echo '@if(Fast) const a = constants::Size;' > a.wesl; kiln a.wesl -D Fast=flase --emit ir
# RUN: cd %t; kiln a.wesl -D Fast -D 'Size=1 +' --emit ir
# RUN: cd %t; kiln a.wesl -D Fast -D 'Size=1; const b = 2' --emit ir --message-format short
# RUN: cd %t; kiln a.wesl -D Fats -D Size=4 --emit ir > /dev/null
# RUN: cd %t; kparse a.wesl | kopt
