find_package(doctest REQUIRED)

file(GLOB core CONFIGURE_DEPENDS base/*.cpp kernels/*.cpp tensor/*.cpp ops/*.cpp support/*.cpp)
file(GLOB upper CONFIGURE_DEPENDS signal/*.cpp io/*.cpp nn/*.cpp models/*.cpp data/*.cpp train/*.cpp adapt/*.cpp ttm/*.cpp)
file(GLOB programs CONFIGURE_DEPENDS docs/*.cpp front/*.cpp programs/*.cpp)

add_executable(ego-tests main.cpp ${core} ${upper})
target_include_directories(ego-tests PRIVATE . ../bench)
target_compile_definitions(ego-tests PRIVATE EGO_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                             DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(ego-tests PRIVATE ego::compiled doctest::doctest)

# Under Clang, doctest includes <ciso646>, which has a #warning.
target_compile_options(ego-tests PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-cpp>)

if(EGO_BUILD_PROGRAMS)
  target_sources(ego-tests PRIVATE ${programs})
  target_compile_definitions(ego-tests PRIVATE EGO_PROGRAM_DIR="$<TARGET_FILE_DIR:ego-data>")
  target_link_libraries(ego-tests PRIVATE ego_data_tools)
  target_compile_definitions(ego-tests PRIVATE EGO_HAS_MPI=$<BOOL:${EGO_MPI}>)
  add_dependencies(ego-tests ego-data ego-classify ego-speaker ego-action ego-behavior ego-ttm quickstart custom_task on_device)
endif()

# The kernels are optimised in any case, and tests compile several times faster this way.
target_compile_options(ego-tests PRIVATE -O0)
set_source_files_properties(${core} PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(${upper} PROPERTIES UNITY_GROUP upper)
set_source_files_properties(${programs} PROPERTIES UNITY_GROUP programs)
set_target_properties(ego-tests PROPERTIES UNITY_BUILD ${EGO_UNITY_BUILD} UNITY_BUILD_MODE GROUP)

# Each C++ block of the docs becomes a file, which docs/docs_test.cpp includes.
file(GLOB pages CONFIGURE_DEPENDS ../docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  file(READ ${page} rest)
  cmake_path(GET page STEM name)
  set(number 0)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    file(CONFIGURE OUTPUT blocks/${name}-${number}.inc CONTENT "${code}" @ONLY)
  endwhile()
endforeach()
target_include_directories(ego-tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME ego-tests COMMAND ego-tests)
