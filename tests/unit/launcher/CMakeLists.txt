rankbind_add_unit_test(launcher
  SOURCES exchange_test.cpp launcher_test.cpp
  LIBRARIES rankbind_description rankbind_launcher)
