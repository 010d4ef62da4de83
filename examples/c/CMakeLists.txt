# cmake -B build -DCMAKE_PREFIX_PATH="WAVETAP;/opt/rocm" && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.16)
project(frontend C)
set(CMAKE_C_STANDARD 11)

find_package(wavetap 0.1 REQUIRED)
add_library(frontend STATIC frontend.c)
target_link_libraries(frontend PUBLIC wavetap::wavetap)

add_executable(compare compare.c)
target_link_libraries(compare wavetap::wavetap)

enable_testing()
add_executable(simulated_test simulated_test.c)
target_link_libraries(simulated_test frontend)
add_test(NAME simulated COMMAND simulated_test)

find_path(HSA_INCLUDE hsa/hsa.h)
find_library(HSA_LIBRARY hsa-runtime64)
if(HSA_INCLUDE AND HSA_LIBRARY)
  add_executable(on_rocr on_rocr.c)
  target_include_directories(on_rocr SYSTEM PRIVATE ${HSA_INCLUDE})
  target_link_libraries(on_rocr frontend ${HSA_LIBRARY})
endif()
