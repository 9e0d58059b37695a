rankbind_add_unit_test(api SOURCES api_test.cpp layout.c LIBRARIES rankbind::rankbind rankbind_support)
target_include_directories(api_test PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
