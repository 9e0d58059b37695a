rankbind_add_unit_test(network SOURCES host_list_test.cpp network_test.cpp
  LIBRARIES rankbind_topology_yaml)
