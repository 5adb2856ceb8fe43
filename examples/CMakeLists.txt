find_package(CLI11 REQUIRED)

add_library(ego_trainer STATIC trainer.cpp)
target_link_libraries(ego_trainer PUBLIC ego_data_tools PRIVATE CLI11::CLI11)
# Mostly options, JSON and reports, which full optimisation would only make slow to build.
target_compile_options(ego_trainer PRIVATE $<$<CONFIG:Release>:-O1>)

foreach(task classify speaker action behavior)
  add_executable(ego-${task} ${task}.cpp)
  target_link_libraries(ego-${task} PRIVATE ego_trainer)
  install(TARGETS ego-${task})
endforeach()

add_executable(ego-ttm ttm.cpp)
target_link_libraries(ego-ttm PRIVATE ego_data_tools CLI11::CLI11)
target_compile_options(ego-ttm PRIVATE $<$<CONFIG:Release>:-O1>)
install(TARGETS ego-ttm)

if(EGO_MPI)
  foreach(trainer ego_trainer ego-ttm)
    target_compile_definitions(${trainer} PRIVATE EGO_MPI)
    target_link_libraries(${trainer} PRIVATE MPI::MPI_CXX)
  endforeach()
endif()

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE ego::compiled)

add_executable(custom_task custom_task.cpp)
target_link_libraries(custom_task PRIVATE ego::compiled CLI11::CLI11)

add_executable(on_device on_device.cpp)
target_link_libraries(on_device PRIVATE ego::compiled)

# The tests only run these briefly, and they compile several times faster this way.
target_compile_options(quickstart PRIVATE -O0)
target_compile_options(on_device PRIVATE -O0)
target_compile_options(custom_task PRIVATE -Og)
