rankbind_add_unit_test(launcher
  SOURCES exchange_test.cpp launcher_test.cpp linux_devices_test.cpp
  LIBRARIES rankbind_description rankbind_discovery rankbind_launcher)
