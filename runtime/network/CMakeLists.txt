rankbind_add_module(network
  SOURCES allocation.cpp host_list.cpp key_values.cpp network.cpp topology_conf.cpp wiring.cpp
  PUBLIC rankbind_support)

# Apart from the rest, so that only what reads network files needs yaml-cpp.
rankbind_add_module(network_file SOURCES network_file.cpp PUBLIC rankbind_network)
if(with_yaml)
  target_sources(rankbind_network_file PRIVATE topology_yaml.cpp)
  target_link_libraries(rankbind_network_file PRIVATE PkgConfig::yaml-cpp)
else()
  target_sources(rankbind_network_file PRIVATE without_yaml.cpp)
endif()
