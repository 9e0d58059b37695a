if(NOT TARGET rankbind-stencil)
  return()
endif()

rankbind_add_unit_test(stencil
  SOURCES gpu_test.cpp host_device.cpp job_test.cpp operators_test.cpp
  LIBRARIES stencil_app rankbind_support)
# It runs the GPU's kernels, thread by thread.
set_source_files_properties(host_device.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(TARGET rankbind-stencil-selftest)
  add_test(NAME unit.stencil_gpu COMMAND rankbind-stencil-selftest)
  set_tests_properties(unit.stencil_gpu PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
