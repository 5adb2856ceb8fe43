find_package(doctest REQUIRED)

file(GLOB core CONFIGURE_DEPENDS base/*.cpp kernels/*.cpp tensor/*.cpp ops/*.cpp support/*.cpp)
file(GLOB upper CONFIGURE_DEPENDS signal/*.cpp io/*.cpp nn/*.cpp data/*.cpp train/*.cpp adapt/*.cpp)

add_executable(ego-tests main.cpp ${core} ${upper})
target_include_directories(ego-tests PRIVATE .)
target_compile_definitions(ego-tests PRIVATE EGO_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                             DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(ego-tests PRIVATE ego::compiled doctest::doctest)

if(EGO_BUILD_PROGRAMS)
  target_sources(ego-tests PRIVATE programs/programs_test.cpp)
  target_compile_definitions(ego-tests PRIVATE EGO_PROGRAM_DIR="$<TARGET_FILE_DIR:ego-data>")
  target_link_libraries(ego-tests PRIVATE ego_data_tools)
  add_dependencies(ego-tests ego-data ego-classify quickstart custom_task)
endif()

# The kernels are optimised in any case, and tests compile several times faster this way.
set_source_files_properties(main.cpp ${upper} programs/programs_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(${core} PROPERTIES COMPILE_OPTIONS -Og)

add_test(NAME ego-tests COMMAND ego-tests)
