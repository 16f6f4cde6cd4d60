# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/variants ../../material out
cmake_minimum_required(VERSION 3.20)
project(Variants CXX)

option(STATIC "Link Kiln statically" OFF)
find_package(Kiln 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(variants variants.cpp)
target_compile_features(variants PRIVATE cxx_std_17)
target_link_libraries(variants PRIVATE $<IF:$<BOOL:${STATIC}>,Kiln::static,Kiln::kiln> Threads::Threads)
