rankbind_add_module(network
  SOURCES host_list.cpp
  PUBLIC rankbind_support)
