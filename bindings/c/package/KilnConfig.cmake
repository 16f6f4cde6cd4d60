# find_package(Kiln) gives:
#
#   Kiln::kiln      the shared library
#   Kiln::static    the static one
#   kiln_compile()  the rule that compiles a shader with the `kiln` tool, at build time

get_filename_component(_kiln_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Kiln::kiln)
  add_library(Kiln::kiln SHARED IMPORTED)
  set_target_properties(Kiln::kiln PROPERTIES
    IMPORTED_LOCATION "${_kiln_prefix}/lib/libkiln.so.0"
    IMPORTED_SONAME libkiln.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_kiln_prefix}/include")

  add_library(Kiln::static STATIC IMPORTED)
  set_target_properties(Kiln::static PROPERTIES
    IMPORTED_LOCATION "${_kiln_prefix}/lib/libkiln.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_kiln_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()

# A package may have the library without the tools.
if(EXISTS "${_kiln_prefix}/bin/kiln")
  include("${_kiln_prefix}/share/kiln/Kiln.cmake")
endif()
unset(_kiln_prefix)
