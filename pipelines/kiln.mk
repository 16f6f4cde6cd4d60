# Pattern rules for Kiln. Include this file, then ask for NAME.spv, NAME.wgsl or NAME.ptx beside NAME.nzsl or
# NAME.wesl, NAME.spv or NAME.ptx beside NAME.wgsl, or NAME.frag.wgsl and the like beside GLSL. An output is
# rebuilt when its source, or a module or header that this uses, changes.
#
# KILN_FLAGS go to every compile (-M, -D, -O); KILN_SPIRV_FLAGS, KILN_WGSL_FLAGS and KILN_PTX_FLAGS to one
# target's. With KILN_OUT, outputs go under that folder, by the path of their source. Write a space in a
# target's name as "\ ".

KILN ?= kiln
KILN_OUT ?=
KILN_DEPS ?= $(kiln_out).kiln-deps

.DELETE_ON_ERROR:

kiln_out = $(if $(KILN_OUT),$(KILN_OUT)/)
kiln_quote = '$(subst ','\'',$1)'

# A depfile is named by a checksum, since make cannot list files whose names have spaces.
define kiln_compile
@mkdir -p $(call kiln_quote,$(KILN_DEPS)) "$$(dirname $(call kiln_quote,$@))"
$(KILN) $(call kiln_quote,$<) $(KILN_FLAGS) $1 -o $(call kiln_quote,$@) \
	--depfile $(call kiln_quote,$(KILN_DEPS))/"$$(printf %s $(call kiln_quote,$@) | cksum | tr ' ' -)".d
endef

# $1 is the source's suffix, $2 the output's, and $3 names the target's flags.
define kiln_rule
$$(kiln_out)%$2: %$1
	$$(call kiln_compile,$$(KILN_$3_FLAGS))
endef

$(eval $(call kiln_rule,.nzsl,.spv,SPIRV))
$(eval $(call kiln_rule,.nzsl,.wgsl,WGSL))
$(eval $(call kiln_rule,.nzsl,.ptx,PTX))
$(eval $(call kiln_rule,.wesl,.spv,SPIRV))
$(eval $(call kiln_rule,.wesl,.wgsl,WGSL))
$(eval $(call kiln_rule,.wesl,.ptx,PTX))
$(eval $(call kiln_rule,.wgsl,.spv,SPIRV))
$(eval $(call kiln_rule,.wgsl,.ptx,PTX))
$(eval $(call kiln_rule,.comp,.comp.ptx,PTX))
$(foreach stage,.vert .frag .comp,$(eval $(call kiln_rule,$(stage),$(stage).spv,SPIRV)))
$(foreach stage,.vert .frag .comp,$(eval $(call kiln_rule,$(stage),$(stage).wgsl,WGSL)))

# The depfiles' targets must not become the default goal.
kiln_goal := $(.DEFAULT_GOAL)
-include $(wildcard $(subst [,\[,$(KILN_DEPS))/*.d)
.DEFAULT_GOAL := $(kiln_goal)
