# kiln_compile(OUTPUT file SOURCES file... [MODULES dir...] [DEFINES NAME=VALUE...] [FLAGS flag...])
#
# Adds the rule that builds OUTPUT, whose extension picks the target, in the current binary folder. It runs
# again when a source, or a module or header that one uses, changes. List OUTPUT among a target's sources or
# dependencies to have it built.

cmake_minimum_required(VERSION 3.20...4.0)
find_program(KILN_EXECUTABLE kiln HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" REQUIRED)

function(kiln_compile)
  cmake_parse_arguments(PARSE_ARGV 0 KILN "" "OUTPUT" "SOURCES;MODULES;DEFINES;FLAGS")
  if(NOT KILN_OUTPUT OR NOT KILN_SOURCES OR KILN_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: kiln_compile(OUTPUT file SOURCES file... [MODULES ...] [DEFINES ...] [FLAGS ...])")
  endif()
  cmake_path(ABSOLUTE_PATH KILN_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  cmake_path(GET KILN_OUTPUT PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")

  set(sources)
  foreach(source IN LISTS KILN_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    list(APPEND sources "${source}")
  endforeach()
  foreach(modules IN LISTS KILN_MODULES)
    cmake_path(ABSOLUTE_PATH modules)
    # CMake's Makefiles take a `%` in a dependency for a pattern, and then stop for good once that file is deleted.
    if(CMAKE_GENERATOR MATCHES "Makefiles" AND modules MATCHES "%")
      string(MD5 link "${modules}")
      set(link "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/kiln-${link}")
      file(CREATE_LINK "${modules}" "${link}" SYMBOLIC)
      set(modules "${link}")
    endif()
    list(APPEND KILN_FLAGS -M "${modules}")
  endforeach()
  list(TRANSFORM KILN_DEFINES PREPEND -D)

  add_custom_command(
    OUTPUT "${KILN_OUTPUT}"
    COMMAND "${KILN_EXECUTABLE}" ${sources} ${KILN_DEFINES} ${KILN_FLAGS}
            -o "${KILN_OUTPUT}" --depfile "${KILN_OUTPUT}.d" --depfile-format cmake
    DEPENDS ${sources}
    DEPFILE "${KILN_OUTPUT}.d"
    VERBATIM)
endfunction()
