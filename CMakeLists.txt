cmake_minimum_required(VERSION 4.4)
project(ego VERSION 0.2.0 DESCRIPTION "Header-only tensors, autodiff and multisensory models" LANGUAGES CXX)

option(EGO_BUILD_PROGRAMS "Build the trainers, ego-data and ego-yardstick" ${PROJECT_IS_TOP_LEVEL})
option(EGO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(EGO_BUILD_BENCHMARKS "Build the kernel benchmarks" ${PROJECT_IS_TOP_LEVEL})

option(EGO_UNITY_BUILD "Compile files that share their headers together, which is faster from cold" ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Ego needs GCC 16 or later, not ${CMAKE_CXX_COMPILER_VERSION}. Name one in CXX.")
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are none, and the scan would rule out unity builds

include(GNUInstallDirs)
find_package(OpenMP COMPONENTS CXX)
find_package(nlohmann_json 3.11 QUIET)
find_package(Eigen3 3.4 QUIET NO_MODULE)

add_library(ego INTERFACE)
add_library(ego::ego ALIAS ego)
target_compile_features(ego INTERFACE cxx_std_23)
target_include_directories(ego INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
foreach(dependency OpenMP::OpenMP_CXX nlohmann_json::nlohmann_json Eigen3::Eigen)
  if(TARGET ${dependency})
    target_link_libraries(ego INTERFACE ${dependency})
  endif()
endforeach()

# The same library with its kernels built once, optimised even in a debug build.
add_library(ego_compiled STATIC cmake/kernels.cpp)
add_library(ego::compiled ALIAS ego_compiled)
set_target_properties(ego_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON
                                              EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>)
target_link_libraries(ego_compiled PUBLIC ego)
target_compile_definitions(ego_compiled PUBLIC EGO_COMPILED)
target_compile_options(ego_compiled PRIVATE -O2)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_compile_options(-Wall -Wextra)
endif()

if(EGO_BUILD_PROGRAMS)
  add_subdirectory(data_tools)
  add_subdirectory(examples)
  add_subdirectory(bench/peers)
endif()
if(EGO_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(EGO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
